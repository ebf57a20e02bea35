#include <algorithm>
#include <ranges>

#include "assay/ops/shapes.h"
#include "assay/rewrite/layouts.h"
#include "assay/rewrite/rule.h"

// Reshapes, transposes, slices and joins that follow each other.
namespace assay::rewrite {
namespace {

constexpr size_t kLongestChain = 8;

const Node* reshaper_of(const Patch& p, const Value* value) {
  const Node* node = value != nullptr ? value->producer() : nullptr;
  return node != nullptr && only_reshapes(*node) ? p.made_by(value, node->op_type) : nullptr;
}

// What a node that only reshapes would give from `value`, which has as many elements as its input.
Value* reshaped_as(Patch& p, const Node& node, Value* value) {
  const std::optional<Shape> shape = p.shape(node.outputs()[0]);
  if (Value* result = shape ? reshaped(p, value, *shape) : nullptr) return result;
  const ops::Known target = p.known(input_of(node, 1));
  const bool copies_none =
      node.integer_or("allowzero", 0) != 0 || (target.sizes && std::ranges::all_of(*target.sizes, [](const Dim& size) {
                                                 return size == -1 || is_at_least(size, 1);
                                               }));
  return node.is("Reshape") && copies_none ? p.copy(node, {value, input_of(node, 1)}) : nullptr;
}

bool merge_reshapes(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* inner = reshaper_of(p, input_of(node, 0));
  if (inner == nullptr) return false;
  // Unsqueeze needs no sizes.
  const std::optional<Dims> first = p.moved_integers(*inner, "axes", 1);
  const std::optional<Dims> second = p.moved_integers(node, "axes", 1);
  if (const int64_t rank = p.rank(node.outputs()[0]);
      node.is("Unsqueeze") && inner->is("Unsqueeze") && first && second && rank > 0) {
    const std::vector<bool> later = ops::axes_in(*second, rank);
    const std::vector<bool> earlier = ops::axes_in(*first, rank - std::ssize(*second));
    Dims axes;
    for (int64_t axis = 0, old = 0; axis < rank; ++axis) {
      if (later[axis] || earlier[old++]) axes.push_back(axis);
    }
    return p.replace(p.add_with_axes("Unsqueeze", input_of(*inner, 0), axes));
  }
  return p.replace(reshaped_as(p, node, input_of(*inner, 0)));
}

bool merge_transposes(const Node& node, Patch& p, Sweep& /*sweep*/) {
  Dims permutation = permutation_of(p, node);
  Value* x = input_of(node, 0);
  if (permutation.empty()) return false;
  if (std::ranges::is_sorted(permutation)) return p.replace(x);
  if (const Node* inner = p.made_by(x, "Transpose")) {
    const Dims first = permutation_of(p, *inner);
    if (first.size() != permutation.size()) return false;
    for (int64_t& axis : permutation) axis = first[axis];
    return p.replace(transposed(p, input_of(*inner, 0), permutation));
  }
  // One that moves only axes of size 1 is a reshape, which a neighbour then takes in.
  const Shape shape = p.shape(x).value_or(Shape{});
  if (shape.size() != permutation.size()) return false;
  std::erase_if(permutation, [&](int64_t axis) { return shape[axis] == 1; });
  const std::vector<Use>& uses = node.outputs()[0]->uses();
  const bool has_neighbour = reshaper_of(p, x) != nullptr || (uses.size() == 1 && only_reshapes(*uses[0].node));
  return has_neighbour && std::ranges::is_sorted(permutation) &&
         p.replace(reshaped(p, x, p.shape(node.outputs()[0]).value_or(Shape{})));
}

// For each axis of `coarse`, the axes of `fine` that it joins.
std::optional<std::vector<Dims>> groups_of(const Shape& fine, const Shape& coarse) {
  std::vector<Dims> groups;
  size_t next = 0;
  for (const Dim& size : coarse) {
    Dims& group = groups.emplace_back();
    for (Dim joined = 1; !is_same(joined, size); joined = joined * fine[next++]) {
      if (next == fine.size()) return std::nullopt;
      group.push_back(static_cast<int64_t>(next));
    }
  }
  for (; next < fine.size() && !groups.empty() && fine[next] == 1; ++next)
    groups.back().push_back(static_cast<int64_t>(next));
  return next == fine.size() ? std::optional(groups) : std::nullopt;
}

// If a Reshape merges axes, a Transpose moves them and a Reshape splits them again, the original axes can be transposed
// directly.
bool merge_around_transpose(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* transpose = p.only_made_by(input_of(node, 0), "Transpose");
  const Node* inner = transpose != nullptr ? reshaper_of(p, input_of(*transpose, 0)) : nullptr;
  if (inner == nullptr || !p.is_read_once(inner->outputs()[0])) return false;
  const std::optional<Shape> fine = p.shape(input_of(*inner, 0));
  const std::optional<Shape> coarse = p.shape(inner->outputs()[0]);
  const auto groups = fine && coarse ? groups_of(*fine, *coarse) : std::nullopt;
  if (!groups) return false;
  Dims permutation;
  for (const int64_t axis : permutation_of(p, *transpose)) permutation.append_range(groups->at(axis));
  return p.replace(reshaped_as(p, node, transposed(p, input_of(*inner, 0), permutation)));
}

// Elementwise nodes between two moves of one kind go before both, so that those two can merge.
bool sink(const Node& node, Patch& p, Sweep& /*sweep*/) {
  std::vector<const Node*> chain;
  Value* x = input_of(node, 0);
  while (chain.size() < kLongestChain && p.is_read_once(x) && x->producer() != nullptr && &x->graph() == &p.graph()) {
    Value* operand = sole_operand(p, *x->producer());
    if (operand == nullptr) break;
    chain.push_back(x->producer());
    x = operand;
  }
  const Node* first = node.is("Transpose") ? p.made_by(x, "Transpose") : reshaper_of(p, x);
  if (chain.empty() || first == nullptr || !p.is_read_once(x) || p.rank(input_of(*first, 0)) < 1) return false;
  Value* moved = input_of(*first, 0);
  for (const Node* step : chain | std::views::reverse) {
    std::vector<Value*> inputs = step->inputs();
    std::ranges::replace(inputs, x, moved);
    moved = p.copy(*step, inputs);
    x = step->outputs()[0];
  }
  return p.replace(node.is("Transpose") ? p.copy(node, {p.copy(*first, {moved})}) : reshaped_as(p, node, moved));
}

bool sink_past_binary(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* a = p.only_made_by(input_of(node, 0), "Transpose");
  const Node* b = p.only_made_by(input_of(node, 1), "Transpose");
  if (a == nullptr || b == nullptr || a == b || permutation_of(p, *a).empty() ||
      permutation_of(p, *a) != permutation_of(p, *b))
    return false;
  return p.replace(p.copy(*a, {p.copy(node, {input_of(*a, 0), input_of(*b, 0)})}));
}

bool merge_concats(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const int64_t rank = p.rank(node.outputs()[0]);
  if (rank < 1) return false;
  const int64_t axis = ops::axis_in(node.integer_or("axis", 0), rank);
  std::vector<Value*> inputs;
  for (Value* input : node.inputs()) {
    const Node* inner = p.only_made_by(input, "Concat");
    if (inner != nullptr && ops::axis_in(inner->integer_or("axis", 0), rank) == axis) {
      inputs.append_range(inner->inputs());
    } else if (p.rank(input) != rank || p.shape(input).value_or(Shape{})[axis] != 0) {
      inputs.push_back(input);
    }
  }
  return !inputs.empty() && inputs != node.inputs() && p.replace(p.copy(node, inputs));
}

// Starts, ends, axes and steps.
std::optional<std::array<Dims, 4>> bounds_of(const Patch& p, const Node& slice) {
  std::array<Dims, 4> bounds;
  for (const auto& [i, name] : std::array{"starts", "ends", "axes", "steps"} | std::views::enumerate) {
    const std::optional<Dims> values = p.moved_integers(slice, name, i + 1);
    if (!values) return std::nullopt;
    bounds.at(i) = *values;
  }
  if (bounds[2].empty()) bounds[2] = ops::indices_below(std::ssize(bounds[0]));
  if (bounds[3].empty()) bounds[3].assign(bounds[0].size(), 1);
  for (int64_t& axis : bounds[2]) axis = ops::axis_in(axis, p.rank(input_of(slice, 0)));
  return bounds;
}

bool merge_slices(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Node* inner = p.only_made_by(input_of(node, 0), "Slice");
  if (inner == nullptr || node.inputs().size() < 3 || p.rank(input_of(node, 0)) < 1) return false;
  const auto first = bounds_of(p, *inner);
  const auto second = bounds_of(p, node);
  if (!first || !second || std::ranges::find_first_of((*first)[2], (*second)[2]) != (*first)[2].end()) return false;
  std::vector inputs{input_of(*inner, 0)};
  for (size_t i = 0; i < first->size(); ++i) {
    Dims joined = (*first)[i];
    joined.append_range((*second)[i]);
    inputs.push_back(p.integers(joined));
  }
  return p.replace(p.copy(node, inputs));
}

const Register kMovesRules{
    {.name = "merge-reshapes",
     .doc = "Makes one node of two that only reshape.",
     .roots = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"},
     .propose = merge_reshapes,
     .rank = 3},
    {.name = "merge-transposes",
     .doc = "Makes one Transpose of two, or none.",
     .roots = {"Transpose"},
     .propose = merge_transposes,
     .rank = 3},
    {.name = "merge-around-transpose",
     .doc = "Transposes axes as they are, in place of joining them first and parting them afterwards.",
     .roots = {"Reshape"},
     .propose = merge_around_transpose,
     .rank = 3},
    {.name = "sink-moves",
     .doc = "Moves a Transpose or a Reshape past elementwise nodes, where it then meets another.",
     .roots = {"Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze"},
     .propose = sink,
     .rank = 5},
    {.name = "sink-transposes",
     .doc = "Transposes the result of an elementwise node, in place of both its inputs.",
     .roots = {"Add", "Sub", "Mul", "Div"},
     .propose = sink_past_binary,
     .rank = 5},
    {.name = "merge-concats",
     .doc = "Makes one Concat of several on one axis, and leaves out empty inputs.",
     .roots = {"Concat"},
     .propose = merge_concats,
     .rank = 3},
    {.name = "merge-slices",
     .doc = "Makes one Slice of two on different axes.",
     .roots = {"Slice"},
     .propose = merge_slices,
     .rank = 3},
};

}  // namespace
}  // namespace assay::rewrite
