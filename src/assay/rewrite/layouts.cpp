#include "assay/rewrite/layouts.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/empty_axes.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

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

std::optional<Shape> listed_sizes(const ops::Known& known) {
  if (known.elements.is_array() && is_integer(known.elements.dtype())) return shape_of(integers_of(known.elements));
  return known.divisor == 1 ? known.sizes : std::nullopt;
}

std::optional<Dims> target_for(const Shape& from, const Shape& to, std::optional<size_t> has_open) {
  Dims target;
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i] == 0) return std::nullopt;
    const bool is_kept = i < from.size() && is_same(from[i], to[i]);
    target.push_back(to[i].is_number() ? to[i].value() : -static_cast<int64_t>(!is_kept));
  }
  const auto open = static_cast<size_t>(std::ranges::find(target, -1) - target.begin());
  for (size_t i = 0; open < to.size() && i < to.size(); ++i) {
    if (i != open && (target[i] == -1 || (open != has_open && !is_at_least(to[i], 1)))) return std::nullopt;
  }
  return target;
}

Value* emulate_allowzero(Patch& p, Value* value, Value* target) {
  const std::optional<Dims> listed = p.known(target).type.dims();
  if (!listed) unsupported("in opset {}, Reshape cannot give a size of 0 in a result of unknown rank", p.opset());
  const int64_t rank = count_of(*listed);
  const Shape from = p.shape(value).value_or(Shape{});
  const Shape sizes = listed_sizes(p.known(target)).value_or(Shape(rank, Dim::unknown()));
  const auto copies_rightly = [&](size_t i) {
    if (sizes[i] == -1 || is_at_least(sizes[i], 1)) return true;
    return i < from.size() && vanishes_with(from[i], sizes[i]);
  };
  if (std::ranges::all_of(std::views::iota(size_t{0}, sizes.size()), copies_rightly)) return value;
  // [1, ..., 1, count] is sliced to 0 on each axis where the target has a 0, so that a 0 is what Reshape copies there.
  Dims ones(rank, 1);
  ones.push_back(-1);
  return p.add("Slice", {p.add("Reshape", {value, p.integers(ones)}), p.integers(Dims(rank)), p.add("Abs", {target}),
                         p.integers(ops::indices_below(rank))});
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
  if (!interp::is_elementwise(node, p.context().model) || node.outputs().size() != 1 ||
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
