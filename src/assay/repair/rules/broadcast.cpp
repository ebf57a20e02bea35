#include <algorithm>

#include "assay/repair/rule.h"

// Kernels of elementwise operators have paths of their own for scalars and for each kind of broadcast.
namespace assay::repair {
namespace {

bool has_operands(const Draft& d) {
  return interp::is_elementwise(d.node, d.patch.context().model) && d.node.outputs().size() == 1 &&
         !rewrite::is_any_of(d.node, {"Clip", "CastLike", "Dropout"}) && !d.node.op_type.contains("Linear") &&
         !d.node.inputs().empty() && !std::ranges::contains(d.node.inputs(), nullptr);
}

bool add_axis_to_scalars(Draft& d) {
  if (!has_operands(d) || d.patch.rank(d.output()) != 0) return false;
  Values inputs = d.node.inputs();
  for (Value*& input : inputs) input = d.unsqueeze(input, {0});
  return d.give(d.squeeze(d.again(inputs)[0], {0}));
}

bool expand_operands(Draft& d) {
  const auto is_whole = [&](const Value* input) { return d.patch.have_same_shape(input, d.output()); };
  if (!has_operands(d) || d.node.inputs().size() < 2 || std::ranges::all_of(d.node.inputs(), is_whole)) return false;
  Values inputs = d.node.inputs();
  for (Value* other : d.node.inputs()) {
    if (other != d.input() && !is_whole(d.input())) inputs[0] = d("Expand", {inputs[0], d("Shape", {other})});
  }
  for (size_t i = 1; i < inputs.size(); ++i) {
    if (!is_whole(inputs[i])) inputs[i] = d("Expand", {inputs[i], d("Shape", {inputs[0]})});
  }
  return d.give(d.again(inputs));
}

const Register kBroadcast{
    {.name = "no-scalars", .text = "computed on tensors of one axis", .write = add_axis_to_scalars, .rank = 3},
    {.name = "no-broadcast",
     .text = "given operands that are expanded to one shape",
     .write = expand_operands,
     .rank = 5},
};

}  // namespace
}  // namespace assay::repair
