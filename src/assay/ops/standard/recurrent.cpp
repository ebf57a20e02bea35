#include <algorithm>
#include <array>

#include "assay/ops/compose.h"
#include "assay/ops/named_activation.h"
#include "assay/ops/quantized.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"

// RNN, GRU and LSTM, and the LSTM that ONNX Runtime's quantiser writes.
namespace assay::ops {
namespace {

enum Input : uint8_t {
  kX,
  kW,
  kR,
  kBias,
  kLengths,
  kFirstHidden,
  kFirstCell,
  kPeepholes,
  kWScale,
  kWZero,
  kRScale,
  kRZero
};

// Its weights are transposed integers, and it quantises what it multiplies them with.
bool is_quantized_layer(const ShapeContext& c) { return c.node().op_type == "DynamicQuantizeLSTM"; }

struct Sizes {
  Dim steps, batch, directions, hidden;
  bool has_batch_first;
};

Sizes sizes_of(ShapeContext& c) {
  for (const size_t i : {kX, kW, kR}) c.require_rank(i, 3, 3);
  const bool has_batch_first = c.flag("layout");
  const bool is_both = c.choice("direction", {"forward", "reverse", "bidirectional"}) == "bidirectional";
  const Dim hidden = c.has("hidden_size") ? c.integer("hidden_size") : c.shape(kR)[is_quantized_layer(c) ? 1 : 2];
  return {c.shape(kX)[has_batch_first ? 1 : 0], c.shape(kX)[has_batch_first ? 0 : 1], is_both ? 2 : 1, hidden,
          has_batch_first};
}

void infer_recurrent(ShapeContext& c, int64_t gates) {
  c.require_float(kX);
  const auto [steps, batch, directions, hidden, has_batch_first] = sizes_of(c);
  const Shape state = has_batch_first ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  std::array<Shape, 8> wanted{c.shape(kX),
                              {directions, gates * hidden, c.shape(kX)[2]},
                              {directions, gates * hidden, hidden},
                              {directions, 2 * gates * hidden},
                              {batch},
                              state,
                              state,
                              {directions, 3 * hidden}};
  if (is_quantized_layer(c)) {
    for (const size_t i : {kW, kR}) std::swap(wanted[i][1], wanted[i][2]);
    for (const size_t i : {kWScale, kWZero, kRScale, kRZero}) {
      c.require_rank(i, 1, 2);
      unify(c.shape(i)[0], directions, "the numbers of scales and of directions");
    }
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!c.has_input(i) || may_be_equal(c.shape(i), wanted[i])) continue;
    invalid_model("input {} has the shape {}, and needs {}", i, to_text(c.shape(i)), to_text(wanted[i]));
  }
  c.set_type(c.dtype(kX),
             has_batch_first ? Shape{batch, steps, directions, hidden} : Shape{steps, directions, batch, hidden});
  c.set_type(c.dtype(kX), state, 1);
  c.set_type(c.dtype(kX), state, 2);
  c.set_cost(2 * steps * batch * directions * gates * hidden * (c.shape(kX)[2] + hidden));
}

// One direction of a layer.
class Cell {
 public:
  Cell(Composer& composer, const Sizes& sizes, int64_t direction, std::span<const NamedActivation> activations,
       bool has_noise)
      : k_(composer),
        has_noise_(has_noise),
        sizes_(sizes),
        direction_(direction),
        activations_(activations),
        recurrent_(weights(kR, kRScale)),
        peepholes_(own(kPeepholes)) {
    const Item bias = own(kBias);
    const Dim& rows = recurrent_.shape()[0];
    if (bias) input_bias_ = k_.slice(bias, 0, 0, rows);
    if (bias) recurrent_bias_ = k_.slice(bias, 0, rows, 2 * rows);
  }

  // What the input gives the gates, at all steps: [steps · batch, gates · hidden].
  Item project(Item x) {
    if (is_quantized_layer(k_.c) && !k_.c.has_input(kLengths)) {
      const std::vector<Item> q = k_.several(3, "DynamicQuantizeLinear", {x});
      x = dequantize(k_, q[0], q[1], q[2]);
    } else {
      x = as_factor(x);
    }
    return k_.settle(times(x, weights(kW, kWScale), input_bias_));
  }

  Item first_state(size_t input) {
    if (!k_.c.has_input(input)) return k_.zeros(k_.c.dtype(kX), {sizes_.batch, sizes_.hidden});
    return Item(slice_at(k_.input(input).estimate, sizes_.has_batch_first ? 1 : 0, direction_));
  }

  // Each takes the projected input and the state, and gives the next state, of which the first part is the output.
  std::vector<Item> simple(const Item& x, const std::vector<Item>& state) {
    return {activate(0, k_("Add", {x, times(state[0], recurrent_, recurrent_bias_)}))};
  }

  std::vector<Item> gated(const Item& x, const std::vector<Item>& state) {
    const Item& h = state[0];
    const Item from_state = times(h, recurrent_, recurrent_bias_);
    const Item update = activate(0, k_("Add", {gate(x, 0), gate(from_state, 0)}));
    const Item reset = activate(0, k_("Add", {gate(x, 1), gate(from_state, 1)}));
    if (!candidate_) candidate_ = gate(recurrent_, 2, 0);
    const Item recalled = k_.c.flag("linear_before_reset")
                              ? k_("Mul", {reset, gate(from_state, 2)})
                              : times(k_("Mul", {reset, h}), candidate_, gate(recurrent_bias_, 2, 0));
    const Item candidate = activate(1, k_("Add", {gate(x, 2), recalled}));
    return {k_("Add", {k_("Mul", {complement(update), candidate}), k_("Mul", {update, h})})};
  }

  // The gates come in the order input, output, forget, cell.
  std::vector<Item> with_memory(const Item& x, const std::vector<Item>& state) {
    const Item gates = k_("Add", {x, times(as_factor(state[0]), recurrent_, recurrent_bias_)});
    const auto opening = [&](int64_t index, const Item& memory) {
      return activate(
          0, k_.plus(gate(gates, index), peepholes_ ? k_("Mul", {gate(peepholes_, index, 0), memory}) : Item()));
    };
    const Item input = opening(0, state[1]);
    const Item forget = k_.c.flag("input_forget") ? complement(input) : opening(2, state[1]);
    const Item memory = k_("Add", {k_("Mul", {forget, state[1]}), k_("Mul", {input, activate(1, gate(gates, 3))})});
    return {k_("Mul", {opening(1, memory), activations_[2].apply(k_, memory)}), memory};
  }

 private:
  Item own(size_t input) {
    return k_.c.has_input(input) ? Item(slice_at(k_.input(input).estimate, 0, direction_)) : Item();
  }
  Item weights(size_t input, size_t scale) {
    if (!is_quantized_layer(k_.c)) return own(input);
    return k_.transpose(dequantize(k_, own(input), own(scale), own(scale + 1)), {1, 0});
  }
  // A quantised layer rounds to 255 steps of the range of as many rows as one thread has. So the step is not known, and
  // the rounding counts as noise.
  [[nodiscard]] Item as_factor(Item x) const {
    if (!is_quantized_layer(k_.c) || !has_noise_) return x;
    const Statistics s = statistics_of(x.estimate.values);
    const double step = (std::max(s.max, 0.0) - std::min(s.min, 0.0)) / 255;
    x.estimate.variance = broadcast_to(scalar_of(DType::kFloat64, step * step / 12), x.estimate.dims());
    return x;
  }
  Item times(const Item& x, const Item& weights, const Item& bias) {
    return k_("Gemm", {x, weights, bias}, {with("transB", 1)});
  }
  Item complement(const Item& x) { return k_("Sub", {Composer::number(x, 1), x}); }

  Item gate(const Item& all, int64_t index, int64_t axis = 1) {
    return all ? k_.slice(all, axis, index * sizes_.hidden, (index + 1) * sizes_.hidden) : all;
  }

  Item activate(size_t which, Item x) {
    if (k_.c.has("clip"))
      x = k_("Clip", {x, Composer::number(x, -k_.c.number("clip")), Composer::number(x, k_.c.number("clip"))});
    return activations_[which].apply(k_, x);
  }

  Composer& k_;
  bool has_noise_;
  const Sizes& sizes_;
  int64_t direction_;
  std::span<const NamedActivation> activations_;
  Item recurrent_, peepholes_, input_bias_, recurrent_bias_, candidate_;
};

struct Layer {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;  // by default, for one direction
  std::vector<Item> (Cell::*step)(const Item&, const std::vector<Item>&);
};

// Each takes as many of the alphas and betas as it has parameters.
std::vector<NamedActivation> activations_of(ShapeContext& c, const Layer& layer, int64_t directions) {
  std::vector<std::string> names = layer.activations;
  names.append_range(layer.activations);
  if (c.has("activations")) names = c.strings("activations");
  if (names.size() < directions * layer.activations.size()) invalid_model("it names too few activations");
  const auto numbers = [&](std::string_view name) { return c.has(name) ? c.numbers(name) : std::vector<float>(); };
  const std::array parameters{numbers("activation_alpha"), numbers("activation_beta")};
  std::array<size_t, 2> next{};
  std::vector<NamedActivation> activations;
  for (const std::string& name : names) {
    NamedActivation& added = activations.emplace_back(name);
    for (size_t i = 0; i < std::min<size_t>(added.parameter_count(), 2) && next[i] < parameters[i].size(); ++i) {
      added.parameters.push_back(parameters[i][next[i]++]);
    }
  }
  return activations;
}

// The outputs of one direction: that of every step, and then each part of the last state.
// A sample that has ended keeps its state, and gives zeros.
std::vector<Estimate> run_direction(Composer& k, Cell& cell, const Layer& layer, const Sizes& s, bool is_reversed) {
  const Item x = s.has_batch_first ? k.transpose(k.input(kX), {1, 0, 2}) : k.input(kX);
  const Item projected = cell.project(Composer::reshape(x, {s.steps * s.batch, x.shape()[2]}));
  std::vector<Item> state;
  for (size_t i = 0; i < layer.states; ++i) state.push_back(cell.first_state(kFirstHidden + i));
  const int64_t steps = s.steps.value();
  std::vector<Estimate> outputs(steps);
  for (int64_t count = 0; count < steps; ++count) {
    const int64_t t = is_reversed ? steps - 1 - count : count;
    std::vector<Item> next = (cell.*layer.step)(k.slice(projected, 0, t * s.batch, (t + 1) * s.batch), state);
    for (Item& part : next) part = k.settle(part);
    outputs[t] = next[0].estimate;
    if (k.c.has_input(kLengths)) {
      const Item lengths = Composer::reshape(k.input(kLengths), {s.batch, 1});
      const Item is_running = k("Greater", {lengths, Composer::number(lengths, static_cast<double>(t))});
      outputs[t] = k("Where", {is_running, next[0], Composer::number(x, 0)}).estimate;
      for (size_t i = 0; i < next.size(); ++i) next[i] = k("Where", {is_running, next[i], state[i]});
    }
    state = std::move(next);
  }
  std::vector<Estimate> results{stack(outputs, 0)};
  for (const Item& part : state) results.push_back(part.estimate);
  return results;
}

void evaluate_recurrent(EvalContext& c, const Layer& layer) {
  const Sizes s = sizes_of(c);
  if (count_of(c.dims(kX), 0, 2) == 0) unsupported("it has no steps, for which ONNX gives no result");
  if (c.dims(kX)[2] == 0) unsupported("its input has no features");
  const std::vector<NamedActivation> activations = activations_of(c, layer, s.directions.value());
  Composer k(c);
  std::vector<std::vector<Estimate>> outputs(1 + layer.states);
  for (int64_t direction = 0; direction < s.directions.value(); ++direction) {
    Cell cell(k, s, direction, std::span(activations).subspan(direction * layer.activations.size()),
              c.rounding_mode().computes_variance());
    const auto results = run_direction(k, cell, layer, s, direction == 1 || c.string("direction", "") == "reverse");
    for (size_t i = 0; i < results.size(); ++i) outputs[i].push_back(results[i]);
  }
  const Estimate all = stack(outputs[0], 1);
  c.set_output(s.has_batch_first ? all.transposed({2, 0, 1, 3}) : all);
  for (size_t i = 1; i < outputs.size(); ++i) c.set_output(stack(outputs[i], s.has_batch_first ? 1 : 0), i);
}

Op recurrent(std::string_view name, const Layer& layer, int64_t since = 7) {
  return {.name = name,
          .since = since,
          .infer = [=](ShapeContext& c) { infer_recurrent(c, layer.gates); },
          .evaluate = [=](EvalContext& c) { evaluate_recurrent(c, layer); }};
}

const Register kRecurrentOps{
    Kind::kSteps,
    {
        recurrent("RNN", {1, 1, {"Tanh"}, &Cell::simple}),
        recurrent("GRU", {3, 1, {"Sigmoid", "Tanh"}, &Cell::gated}),
        recurrent("LSTM", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, &Cell::with_memory}),
        recurrent("com.microsoft.DynamicQuantizeLSTM", {4, 2, {"Sigmoid", "Tanh", "Tanh"}, &Cell::with_memory}, 1),
    }};

}  // namespace
}  // namespace assay::ops
