#include "assay/ops/run.h"

#include <algorithm>
#include <memory>

#include "assay/ops/approx.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

// The one element of `x` that a position in a result of `dims` reads, with its second look in its variance.
Estimate element_with_look(const Estimate& x, const Dims& dims, int64_t index) {
  if (!x) return x;
  int64_t at = 0;
  // A single value may have more axes than the result, as a bound of Clip does.
  if (x.values.size() > 1) {
    const Dims position = position_of(index, dims);
    const Dims strides = broadcast_strides(x.dims(), dims.size());
    for (size_t axis = 0; axis < dims.size(); ++axis) at += position[axis] * strides[axis];
  }
  Estimate element(scalar_of(is_float(x.dtype) ? DType::kFloat64 : x.dtype, number_at(x.values, at)));
  element.dtype = x.dtype;
  const double variance = x.variance_at(at) + (x.second_look ? x.second_look(at) : 0);
  if (variance != 0) element.variance = scalar_of(DType::kFloat64, variance);
  return element;
}

// Every input is read at each position of the result, even one too many, which the shape rule has not looked at. Clip
// checks all of its own.
void require_inputs_fit_result(const Op& op, const EvalContext& c) {
  const std::optional<Shape>& shape = c.output_type().shape;
  if (!shape || op.name == "Clip") return;
  for (size_t i = 1; i < c.input_count(); ++i) {
    if (c.has_input(i)) require_broadcasts_to(c, i, *shape);
  }
}

// An elementwise operator passes its inputs' second looks on, by running again on single elements.
void pass_looks_on(const Op& op, const EvalContext& c, Estimate& result) {
  std::vector<Estimate> inputs;
  for (size_t i = 0; i < c.input_count(); ++i) inputs.push_back(c.has_input(i) ? c.input(i) : Estimate());
  if (std::ranges::none_of(inputs, [](const Estimate& x) { return static_cast<bool>(x.second_look); })) return;
  const auto node = std::make_shared<LoneNode>(op.name, c.node().attributes, inputs.size(), 1);
  // Where a chain forks and joins, one index is asked for twice in a row.
  const auto last = std::make_shared<std::pair<int64_t, double>>(-1, 0);
  // Shared, since each input holds its own inputs in turn, and a copy would double at each fork.
  const auto kept = std::make_shared<const std::vector<Estimate>>(std::move(inputs));
  result.second_look = [&op, kept, node, last, opset = c.opset(), rounding_mode = c.rounding_mode(),
                        variance = result.variance](int64_t index) {
    if (last->first == index) return last->second;
    std::vector<Estimate> elements;
    for (const Estimate& x : *kept) elements.push_back(element_with_look(x, variance.dims(), index));
    EvalContext single(**node, opset, std::move(elements), rounding_mode);
    const Tensor whole = run(op, single)[0].variance;
    *last = {index, whole ? std::max(number_at(whole, 0) - number_at(variance, index), 0.0) : 0};
    return last->second;
  };
}

}  // namespace

std::vector<Estimate> run(const Op& op, EvalContext& c) {
  bool has_doubts = false;
  for (size_t i = 0; i < c.input_count(); ++i) {
    if (!c.has_input(i)) continue;
    if (c.input(i).objection)
      unsupported("its input is one of several right results, and the engine does not show which");
    has_doubts |= c.input(i).is_in_doubt();
  }
  // A move rounds only what it takes, which of a table may be little.
  if (op.kind != Kind::kMove) c.admit_inputs();
  try {
    op.infer(c);
    if (op.kind == Kind::kElementwise) require_inputs_fit_result(op, c);
    op.evaluate(c);
  } catch (const NotKnown&) {
    invalid_model("it lacks an input that it needs");
  }
  c.require_attributes_read();

  std::vector<Estimate> outputs = c.take_outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (c.has_output(i) && !outputs[i]) invalid_model("{} has no output {}", c.node().op_name(), i);
  }
  if (has_doubts && !c.has_output_variance() && !c.output_sizes()) near_tie();
  if (op.kind == Kind::kElementwise && outputs[0].variance && is_float(outputs[0].dtype) && !outputs[0].second_look) {
    pass_looks_on(op, c, outputs[0]);
  }
  return outputs;
}

LoneNode::LoneNode(std::string_view op_type, std::vector<Attribute> attributes, size_t inputs, size_t outputs) {
  const auto values = [&](size_t count) {
    std::vector<Value*> list(count);
    for (Value*& value : list) value = &graph_.add_value("");
    return list;
  };
  Node& node = graph_.add_node(values(inputs), values(outputs));
  node.op_type = op_type;
  node.attributes = std::move(attributes);
}

}  // namespace assay::ops
