#include <algorithm>
#include <ranges>

#include "assay/ops/shapes.h"
#include "assay/repair/rule.h"

// The same work along the same axis, named or placed in another way.
namespace assay::repair {
namespace {

bool count_axes_from_front(Draft& d) {
  if (d.node.op_type.starts_with("Reduce")) {
    Dims axes = d.integers("axes", 1);
    if (axes.empty() ? d.flag("noop_with_empty_axes") : std::ranges::min(axes) >= 0) return false;
    for (int64_t& axis : axes) axis = ops::axis_in(axis, d.rank(d.input()));
    if (axes.empty()) axes = ops::indices_below(d.rank(d.input()));
    return !axes.empty() && d.give(d.reduce(d.node.op_type, d.input(), axes, d.flag("keepdims", true)));
  }
  // Their axis may lie behind the last, or counts in the output.
  if (rewrite::is_any_of(d.node, {"Flatten", "OneHot", "DFT"}) || !d.patch.known(d.input()).type.is_tensor())
    return false;
  return d.node.integer_or("axis", 0) < 0 && d.give(d.again(d.node.inputs(), {with("axis", d.axis(0))}));
}

// The order that moves an axis to the end, and the one that brings `count` axes from the end back there.
Dims with_axis_last(int64_t axis, int64_t rank) {
  Dims order = ops::indices_below(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

Dims with_axes_back(int64_t axis, int64_t count, int64_t rank) {
  Dims order = ops::indices_below(rank);
  std::rotate(order.begin() + axis, order.end() - count, order.end());
  return order;
}

bool move_axis_last(Draft& d) {
  const bool is_softmax = d.node.op_type.ends_with("max");
  if (is_softmax && d.patch.opset() < 13) return false;
  const int64_t rank = d.rank(d.input());
  const int64_t axis = d.axis(is_softmax || d.node.is("TopK") || d.node.is("LpNormalization") ? -1 : 0);
  if (axis == rank - 1) return false;
  Values inputs = d.node.inputs();
  const bool moves_all = d.node.is("Concat") || d.node.op_type.ends_with("Elements");
  for (Value*& input : inputs | std::views::take(moves_all ? inputs.size() : 1))
    input = d.transpose(input, with_axis_last(axis, rank));
  Values results = d.again(inputs, {with("axis", rank - 1)});
  for (Value*& result : results) {
    if (result != nullptr)
      result = d.transpose(result, with_axes_back(axis, d.rank(result) - rank + 1, d.rank(result)));
  }
  return d.give(results);
}

bool reduce_axis_by_axis(Draft& d) {
  const int64_t rank = d.rank(d.input());
  Dims axes = d.integers("axes", 1);
  if (axes.empty() && !d.flag("noop_with_empty_axes")) axes = ops::indices_below(rank);
  if (axes.size() < 2) return false;
  Value* x = d.input();
  for (int64_t& axis : axes) {
    axis = ops::axis_in(axis, rank);
    x = d.reduce(d.node.op_type, x, {axis}, true);
  }
  return d.give(d.flag("keepdims", true) ? x : d.squeeze(x, axes));
}

const Register kAxes{
    {.name = "axes-from-front",
     .text = "given its axes as numbers from the front",
     .write = count_axes_from_front,
     .rank = 1},
    {.name = "axis-last",
     .text = "computed along the last axis, between transposes",
     .operators = {"ArgMax", "ArgMin", "Concat", "Gather", "GatherElements", "Hardmax", "LogSoftmax", "LpNormalization",
                   "ScatterElements", "Softmax", "Split", "TopK"},
     .write = move_axis_last,
     .rank = 3},
    {.name = "axis-by-axis",
     .text = "computed for one axis at a time",
     .operators = {"ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"},
     .write = reduce_axis_by_axis,
     .rank = 3},
};

}  // namespace
}  // namespace assay::repair
