#include <algorithm>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"

namespace assay::ops {
namespace {

// The inputs are the states and then what is scanned. The outputs are the states and then what is collected.
// In opset 8 each of them has a batch axis in front, and an input of lengths comes first.
struct Layout {
  const Graph& body;
  bool is_batched;
  size_t first, scanned, states, collected;
  Dims input_axes, input_directions, output_axes, output_directions;

  explicit Layout(ShapeContext& c)
      : body(c.graph("body")),
        is_batched(c.opset() < 9),
        first(is_batched ? 1 : 0),
        scanned(c.integer("num_scan_inputs")) {
    if (scanned < 1 || c.input_count() < first || scanned > c.input_count() - first) {
      invalid_model("it cannot scan {} of its inputs", c.integer("num_scan_inputs"));
    }
    states = c.input_count() - first - scanned;
    if (c.output_count() < states || body.outputs.size() != c.output_count()) {
      invalid_model("its outputs do not match its states and its body");
    }
    collected = c.output_count() - states;
    const auto one_for_each = [&](std::string_view name, size_t count) {
      Dims values = c.integers(name, Dims(count));
      if (values.size() != count) invalid_model("{} is {}, but needs {} values", name, to_text(values), count);
      return values;
    };
    input_axes = one_for_each("scan_input_axes", scanned);
    input_directions = one_for_each(is_batched ? "directions" : "scan_input_directions", scanned);
    output_axes = one_for_each("scan_output_axes", collected);
    output_directions = one_for_each("scan_output_directions", collected);
  }
};

void infer_scan(ShapeContext& c) {
  const Layout l(c);
  std::vector<Type> inputs;
  Dim length = Dim::unknown();
  Dim batch = l.is_batched ? Dim::unknown() : 1;
  for (size_t i = 0; i < l.states + l.scanned; ++i) {
    Shape shape = c.shape(l.first + i);
    const auto take_axis = [&](int64_t given, Dim& size, std::string_view what) {
      const auto axis = shape.begin() + axis_in(given, std::ssize(shape));
      size = unify(size, *axis, what);
      shape.erase(axis);
    };
    if (l.is_batched) take_axis(0, batch, "the batch sizes");
    if (i >= l.states) take_axis(l.input_axes[i - l.states], length, "the lengths of the scanned axes");
    inputs.push_back(Type::tensor(c.dtype(l.first + i), shape));
  }
  const std::optional<GraphTypes> step = c.infer_graph(l.body, inputs);
  if (!step) return;
  for (size_t i = 0; i < c.output_count(); ++i) {
    Type type = i < l.states ? inputs[i] : step->outputs[i];
    if (type.shape && i >= l.states) {
      type.shape->insert(type.shape->begin() + axis_in(l.output_axes[i - l.states], std::ssize(*type.shape) + 1),
                         length);
    }
    if (type.shape && l.is_batched) type.shape->insert(type.shape->begin(), batch);
    c.set_type(type, i);
  }
  c.set_cost(batch * length * step->cost);
}

// Scans the first `used` positions, and fills what is collected up with zeros.
std::vector<Estimate> scan(const EvalContext& c, const Layout& l, const std::vector<Estimate>& inputs,
                           std::optional<int64_t> used) {
  const auto axis_of = [&](size_t i) { return axis_in(l.input_axes[i], inputs[l.states + i].values.rank()); };
  const int64_t room = inputs[l.states].dims()[axis_of(0)];
  const int64_t length = used.value_or(room);
  if (length < 1 || length > room)
    unsupported("it scans {} of {} positions, for which ONNX gives no result", length, room);

  std::vector<Estimate> state(std::from_range, std::span(inputs).first(l.states));
  std::vector<std::vector<Estimate>> collected(l.collected);
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = 0; i < l.scanned; ++i) {
      state.push_back(
          slice_at(inputs[l.states + i], axis_of(i), l.input_directions[i] != 0 ? length - 1 - step : step));
    }
    state = c.run_graph(l.body, std::move(state));
    for (size_t i = 0; i < l.collected; ++i) collected[i].push_back(std::move(state[l.states + i]));
    state.resize(l.states);
  }
  for (size_t i = 0; i < l.collected; ++i) {
    std::vector<Estimate>& parts = collected[i];
    if (l.output_directions[i] != 0) std::ranges::reverse(parts);
    if (length < room) parts.resize(room, Estimate(Tensor::zeros(parts[0].dtype, parts[0].dims())));
    state.push_back(stack(parts, axis_in(l.output_axes[i], parts[0].values.rank() + 1)));
  }
  return state;
}

std::vector<Estimate> scan_each_sample(const EvalContext& c, const Layout& l, const std::vector<Estimate>& inputs) {
  const int64_t batch = inputs[0].dims()[0];
  const Dims lengths = c.has_input(0) ? c.input_integers(0) : Dims();
  if (batch == 0 || (c.has_input(0) && std::ssize(lengths) != batch))
    invalid_model("it needs one length for each sample");
  std::vector<std::vector<Estimate>> samples(c.output_count());
  for (int64_t sample = 0; sample < batch; ++sample) {
    std::vector<Estimate> own;
    for (const Estimate& input : inputs) own.push_back(slice_at(input, 0, sample));
    own = scan(c, l, own, lengths.empty() ? std::nullopt : std::optional(lengths[sample]));
    for (size_t i = 0; i < own.size(); ++i) samples[i].push_back(own[i]);
  }
  std::vector<Estimate> outputs;
  for (const std::vector<Estimate>& parts : samples) outputs.push_back(stack(parts, 0));
  return outputs;
}

void evaluate_scan(EvalContext& c) {
  const Layout l(c);
  std::vector<Estimate> inputs;
  for (size_t i = l.first; i < c.input_count(); ++i) inputs.push_back(c.input(i));
  const std::vector<Estimate> outputs =
      l.is_batched ? scan_each_sample(c, l, inputs) : scan(c, l, inputs, std::nullopt);
  for (size_t i = 0; i < outputs.size(); ++i) c.set_output(outputs[i], i);
}

const Register kScanOps{Kind::kSteps, {{.name = "Scan", .since = 8, .infer = infer_scan, .evaluate = evaluate_scan}}};

}  // namespace
}  // namespace assay::ops
