#include "assay/repair/rule.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/copier.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

namespace assay::repair {
namespace {

std::vector<RepairRule>& registered_rules() {
  static std::vector<RepairRule> rules;
  return rules;
}

}  // namespace

Register::Register(std::initializer_list<RepairRule> rules) {
  registered_rules().append_range(rules);
  std::ranges::sort(registered_rules(), {}, [](const RepairRule& rule) { return std::pair(rule.rank, rule.name); });
}

const std::vector<RepairRule>& all_repair_rules() { return registered_rules(); }

bool RepairRule::is_for(const Node& node) const {
  return operators.empty() || std::ranges::contains(operators, node.op_name());
}

Value* Draft::output(size_t index) const { return index < node.outputs().size() ? node.outputs()[index] : nullptr; }

bool Draft::flag(std::string_view name, bool fallback) const { return node.integer_or(name, fallback ? 1 : 0) != 0; }

std::string Draft::word(std::string_view name, const std::string& fallback) const {
  return attribute_or(node, name, fallback);
}

double Draft::real(std::string_view name, float fallback) const { return attribute_or(node, name, fallback); }

int64_t Draft::axis(int64_t fallback) const { return ops::axis_in(node.integer_or("axis", fallback), rank(input())); }

Dims Draft::integers(std::string_view name, size_t index) const {
  std::optional<Dims> values = patch.moved_integers(node, name, index);
  if (!values) unsupported("its {} are not constant", name);
  return *std::move(values);
}

Tensor Draft::require_elements(const Value* value) const {
  Tensor tensor = elements(value);
  if (!tensor.is_array()) unsupported("one of its inputs is not constant");
  return tensor;
}

int64_t Draft::fixed_size(const Value* value, int64_t axis) const {
  const Dim size = patch.shape(value).value_or(Shape()).at(ops::axis_in(axis, rank(value)));
  if (!size.is_number()) unsupported("axis {} of \"{}\" has no fixed size", axis, value->name);
  return size.value();
}

Value* Draft::scalar(int64_t value) { return patch.weight(tensor_of(DType::kInt64, {}, Dims{value})); }

Value* Draft::size(Value* value, int64_t axis) {
  const int64_t own = ops::axis_in(axis, rank(value));
  const Dim known = patch.shape(value).value_or(Shape()).at(own);
  return known.is_number() ? scalar(known.value()) : gather((*this)("Shape", {value}), scalar(own));
}

Value* Draft::sizes(Value* value, int64_t first, int64_t last) {
  std::ignore = rank(value);
  const std::optional<Dims> fixed = dims_of(ops::part_of(patch.shape(value).value_or(Shape()), first, last));
  return fixed ? list(*fixed) : slice((*this)("Shape", {value}), 0, first, last);
}

Value* Draft::positions(Value* count) {
  constexpr int64_t kLongestList = 1 << 12;
  const Tensor fixed = elements(count);
  if (fixed && integer_at(fixed, 0) >= 0 && integer_at(fixed, 0) <= kLongestList)
    return list(ops::indices_below(integer_at(fixed, 0)));
  return (*this)("Range", {scalar(0), count, scalar(1)});
}

Value* Draft::along(Value* values, int64_t axis, int64_t rank) {
  Dims others = ops::indices_below(rank);
  std::erase(others, axis);
  return unsqueeze(values, others);
}

Value* Draft::unsqueeze(Value* value, const Dims& axes) {
  return axes.empty() ? value : (*this)("Unsqueeze", {value, list(axes)});
}

Value* Draft::squeeze(Value* value, const Dims& axes) {
  return axes.empty() ? value : (*this)("Squeeze", {value, list(axes)});
}

Value* Draft::transpose(Value* value, const Dims& order) {
  if (std::ranges::is_sorted(order)) return value;
  return (*this)("Transpose", {value}, {{"perm", order}});
}

Value* Draft::slice(Value* value, int64_t axis, int64_t begin, int64_t end, int64_t step) {
  return (*this)("Slice", {value, list({begin}), list({end}), list({axis}), step != 1 ? list({step}) : nullptr});
}

Value* Draft::gather(Value* value, Value* indices, int64_t axis) {
  return (*this)("Gather", {value, indices}, {with("axis", axis)});
}

Value* Draft::concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : (*this)("Concat", parts, {with("axis", axis)});
}

Value* Draft::reduce(const std::string& op_type, Value* value, const Dims& axes, bool keeps_axes) {
  const Attribute keeps = with("keepdims", keeps_axes ? 1 : 0);
  if (axes.empty()) return value;
  if (op_type == "ReduceSum") return (*this)(op_type, {value, list(axes)}, {keeps});
  return (*this)(op_type, {value}, {{"axes", axes}, keeps});
}

Values Draft::again(Values inputs, const std::vector<Attribute>& changed) {
  Copier copier;
  for (const Value* outer : node.dependencies()) copier.map(*outer, const_cast<Value*>(outer));
  for (const Value* old : node.outputs()) {
    if (old != nullptr) copier.map(*old, &patch.context().add_value(patch.graph(), old->name));
  }
  Node& copy = copier.copy_node(patch.graph(), node);
  inputs.resize(std::max(inputs.size(), copy.inputs().size()));
  for (const auto [index, value] : std::views::enumerate(inputs)) Graph::set_input(copy, index, value);
  for (const Attribute& each : changed) {
    std::erase_if(copy.attributes, [&](const Attribute& old) { return old.name == each.name; });
    if (!std::holds_alternative<std::monostate>(each.content)) copy.attributes.push_back(each);
  }
  patch.adopt(copy);
  return copy.outputs();
}

bool Draft::give(const Values& results) {
  for (const auto [index, old] : std::views::enumerate(node.outputs())) {
    if (old == nullptr) continue;
    if (index < std::ssize(results) && results[index] != nullptr) {
      patch.replace(old, results[index]);
    } else if (!old->uses().empty() || patch.context().is_output(*old)) {
      unsupported("its output \"{}\" is read too", old->name);
    }
  }
  return !patch.replacements().empty();
}

}  // namespace assay::repair
