#include "assay/rewrite/layouts.h"

#include <algorithm>
#include <ranges>

#include "assay/ops/shapes.h"

namespace assay::rewrite {
namespace {

// The axes of size 1 that `longer` has beyond `shorter`, if that is all that they differ in.
std::optional<Dims> added_axes(const Shape& shorter, const Shape& longer) {
  Dims axes;
  auto next = shorter.begin();
  for (const auto& [axis, size] : longer | std::views::enumerate) {
    if (next != shorter.end() && is_same(*next, size)) {
      ++next;
    } else if (size == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.end() ? std::optional(axes) : std::nullopt;
}

}  // namespace

bool only_reshapes(const Node& node) { return is_any_of(node, {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}); }

std::optional<Dims> target_for(const Shape& from, const Shape& to) {
  Dims target;
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i] == 0) return std::nullopt;
    const bool is_kept = i < from.size() && is_same(from[i], to[i]);
    target.push_back(to[i].is_number() ? to[i].value() : -static_cast<int64_t>(!is_kept));
  }
  return std::ranges::count(target, -1) <= 1 ? std::optional(target) : std::nullopt;
}

Value* reshaped(Patch& p, Value* value, const Shape& shape) {
  const std::optional<Shape> own = p.shape(value);
  if (!own) return nullptr;
  if (const std::optional<Dims> axes = added_axes(*own, shape))
    return axes->empty() ? value : p.add_with_axes("Unsqueeze", value, *axes);
  if (const std::optional<Dims> target = target_for(*own, shape)) return p.add("Reshape", {value, p.integers(*target)});
  const std::optional<Dims> axes = added_axes(shape, *own);
  return axes ? p.add_with_axes("Squeeze", value, *axes) : nullptr;
}

Value* transposed(Patch& p, Value* value, const Dims& permutation) {
  if (std::ranges::is_sorted(permutation)) return value;
  return p.add("Transpose", {value}, {{"perm", permutation}});
}

Dims permutation_of(const Patch& p, const Node& node) {
  Dims reversed = ops::indices_below(std::max<int64_t>(p.rank(input_of(node, 0)), 0));
  std::ranges::reverse(reversed);
  const Dims permutation = attribute_or(node, "perm", reversed);
  return std::ranges::is_permutation(permutation, ops::indices_below(std::ssize(permutation))) ? permutation : Dims{};
}

Value* sole_operand(const Patch& p, const Node& node) {
  if (!interp::is_elementwise(node, p.shop().model) || node.outputs().size() != 1 ||
      !canonical_domain(node.domain).empty() || node.op_type.ends_with("uantizeLinear") ||
      node.op_type.ends_with("Normalization")) {
    return nullptr;
  }
  Value* operand = nullptr;
  for (Value* input : node.inputs()) {
    const Tensor constant = p.constant(input);
    if (input == nullptr || input == operand || (constant.size() == 1 && constant.rank() <= 1)) continue;
    if (operand != nullptr) return nullptr;
    operand = input;
  }
  return p.rank(operand) > 0 ? operand : nullptr;
}

}  // namespace assay::rewrite
