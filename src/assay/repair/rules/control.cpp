#include <algorithm>
#include <ranges>

#include "assay/repair/rule.h"

// Loops, ranges and sequences, with what an engine may overlook in them done outside.
namespace assay::repair {
namespace {

bool scan_forwards(Draft& d) {
  const auto listed = [&](std::string_view name, size_t index) {
    const Dims values = attribute_or(d.node, name, Dims());
    return index < values.size() ? values[index] : 0;
  };
  const auto reversed = [&](Value* x, int64_t axis) { return d.slice(x, axis, -1, -INT32_MAX, -1); };
  if (!std::ranges::contains(attribute_or(d.node, "scan_input_directions", Dims()), 1) &&
      !std::ranges::contains(attribute_or(d.node, "scan_output_directions", Dims()), 1))
    return false;
  Values inputs = d.node.inputs();
  const size_t states = inputs.size() - d.node.integer_or("num_scan_inputs", 0);
  for (size_t i = states; i < inputs.size(); ++i) {
    if (listed("scan_input_directions", i - states) != 0)
      inputs[i] = reversed(inputs[i], listed("scan_input_axes", i - states));
  }
  Values results = d.again(inputs, {without("scan_input_directions"), without("scan_output_directions")});
  for (size_t i = states; i < results.size(); ++i) {
    if (results[i] != nullptr && listed("scan_output_directions", i - states) != 0)
      results[i] = reversed(results[i], listed("scan_output_axes", i - states));
  }
  return d.give(results);
}

// A loop whose condition is false at the start gets no rounds, and a range that leads away from its limit no length.
bool count_nothing(Draft& d) {
  Values inputs = d.node.inputs();
  if (d.node.is("Range")) {
    Value* zero = d.number(inputs[2], 0);
    Value* leads_away = d("Xor", {d("Less", {inputs[1], inputs[0]}), d("Less", {inputs[2], zero})});
    inputs[1] = d("Where", {leads_away, inputs[0], inputs[1]});
  } else {
    if (d.input(1) == nullptr) return false;
    inputs[0] = d("Where", {inputs[1], inputs[0] != nullptr ? inputs[0] : d.scalar(INT32_MAX), d.scalar(0)});
  }
  return d.give(d.again(inputs));
}

// ONNX says that keepdims does not count where `split` is given.
bool drop_ignored_attribute(Draft& d) {
  return d.input(1) != nullptr && !d.flag("keepdims", true) && d.give(d.again(d.node.inputs(), {without("keepdims")}));
}

const Register kControl{
    {.name = "scan-forwards",
     .text = "run forwards, on tensors that are reversed outside it",
     .operators = {"Scan"},
     .write = scan_forwards},
    {.name = "empty-count",
     .text = "given a count of 0 where it is to do nothing",
     .operators = {"Loop", "Range"},
     .write = count_nothing},
    {.name = "no-ignored-attribute",
     .text = "without an attribute that does not count here",
     .operators = {"SplitToSequence"},
     .write = drop_ignored_attribute},
};

}  // namespace
}  // namespace assay::repair
