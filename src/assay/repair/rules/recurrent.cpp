#include <algorithm>
#include <array>
#include <ranges>

#include "assay/ops/named_activation.h"
#include "assay/repair/rule.h"

// RNN, GRU and LSTM, unrolled into products and activations.
namespace assay::repair {
namespace {

constexpr int64_t kMostSteps = 256;

enum LayerInput : uint8_t { kX, kW, kR, kBias, kLengths, kFirstHidden, kFirstCell, kPeepholes };

// Those of all directions. Each takes as many of the alphas and betas as it has parameters.
std::vector<ops::NamedActivation> activations_in(const Draft& d, const std::vector<std::string>& usual) {
  std::vector<std::string> names = usual;
  names.append_range(usual);
  const std::array parameters{attribute_or(d.node, "activation_alpha", std::vector<float>()),
                              attribute_or(d.node, "activation_beta", std::vector<float>())};
  std::array<size_t, 2> next{};
  std::vector<ops::NamedActivation> activations;
  for (const std::string& name : attribute_or(d.node, "activations", names)) {
    ops::NamedActivation& added = activations.emplace_back(name);
    for (size_t i = 0; i < std::min<size_t>(added.parameter_count(), 2) && next.at(i) < parameters.at(i).size(); ++i)
      added.parameters.push_back(parameters.at(i)[next.at(i)++]);
  }
  return activations;
}

Value* activated(Draft& d, const ops::NamedActivation& activation, Value* x) {
  constexpr std::array kNames{"Elu",      "HardSigmoid", "LeakyRelu", "Relu",           "Sigmoid",
                              "Softplus", "Softsign",    "Tanh",      "ThresholdedRelu"};
  const std::string name = lowercase(activation.name);
  const std::vector<double>& given = activation.parameters;
  const auto number = [&](size_t i, double fallback) { return d.number(x, i < given.size() ? given[i] : fallback); };
  if (name == "affine") return d("Add", {d("Mul", {x, number(0, 1)}), number(1, 0)});
  if (name == "scaledtanh") return d("Mul", {d("Tanh", {d("Mul", {x, number(1, 1)})}), number(0, 1)});
  const auto* known = std::ranges::find(kNames, name, [](const char* each) { return lowercase(each); });
  if (known == kNames.end()) unsupported("it has the activation {}", activation.name);
  std::vector<Attribute> attributes;
  for (const auto [key, value] : std::views::zip(std::array{"alpha", "beta"}, given))
    attributes.push_back({key, static_cast<float>(value)});
  return d(*known, {x}, attributes);
}

// One direction of a layer.
class Direction {
 public:
  Direction(Draft& draft, int64_t index, std::span<const ops::NamedActivation> activations)
      : d_(draft),
        index_(index),
        activations_(activations),
        hidden_(draft.fixed_size(draft.input(kR), 2)),
        recurrent_(draft.transpose(own(kR), {1, 0})),
        peepholes_(own(kPeepholes)) {
    const int64_t width = draft.fixed_size(draft.input(kR), 1);
    Value* bias = own(kBias);
    if (bias != nullptr)
      std::tie(input_bias_, recurrent_bias_) =
          std::pair(d_.slice(bias, 0, 0, width), d_.slice(bias, 0, width, 2 * width));
  }

  // The output of each step, and then each part of the last state.
  Values run(Value* x, bool is_reversed) {
    Value* projected = plus(d_("MatMul", {x, d_.transpose(own(kW), {1, 0})}), input_bias_);
    Values state{first_state(kFirstHidden, x)};
    if (d_.node.is("LSTM")) state.push_back(first_state(kFirstCell, x));
    Value* lengths = d_.input(kLengths) != nullptr ? d_.unsqueeze(d_.input(kLengths), {1}) : nullptr;
    Values outputs(d_.fixed_size(x, 0));
    for (int64_t count = 0; count < std::ssize(outputs); ++count) {
      const int64_t t = is_reversed ? std::ssize(outputs) - 1 - count : count;
      Values next = step(d_.gather(projected, d_.scalar(t)), state);
      outputs[t] = next[0];
      // A sample that has ended keeps its state, and gives zeros.
      if (lengths != nullptr) {
        Value* is_running = d_("Greater", {lengths, d_.number(lengths, static_cast<double>(t))});
        outputs[t] = d_("Where", {is_running, next[0], d_.number(x, 0)});
        for (auto [part, before] : std::views::zip(next, state)) part = d_("Where", {is_running, part, before});
      }
      outputs[t] = d_.unsqueeze(outputs[t], {0});
      state = next;
    }
    state.insert(state.begin(), d_.concat(outputs, 0));
    return state;
  }

 private:
  Value* own(size_t input) {
    return d_.input(input) != nullptr ? d_.gather(d_.input(input), d_.scalar(index_)) : nullptr;
  }
  Value* plus(Value* a, Value* b) { return b != nullptr ? d_("Add", {a, b}) : a; }
  Value* complement(Value* x) { return d_("Sub", {d_.number(x, 1), x}); }
  Value* gate(Value* all, int64_t index) {
    return all != nullptr ? d_.slice(all, -1, index * hidden_, (index + 1) * hidden_) : nullptr;
  }

  Value* first_state(size_t input, Value* x) {
    if (d_.input(input) != nullptr) return d_.gather(d_.input(input), d_.scalar(index_), d_.flag("layout") ? 1 : 0);
    return d_("Expand", {d_.number(x, 0), d_.concat({d_.sizes(x, 1, 2), d_.list({hidden_})}, 0)});
  }

  Value* activate(size_t which, Value* x) {
    const double limit = d_.real("clip", 0);
    if (d_.node.attribute("clip") != nullptr) x = d_("Clip", {x, d_.number(x, -limit), d_.number(x, limit)});
    return activated(d_, activations_[which], x);
  }

  Values step(Value* x, const Values& state) {
    Value* h = state[0];
    Value* recalled = plus(d_("MatMul", {h, recurrent_}), recurrent_bias_);
    if (d_.node.is("RNN")) return {activate(0, plus(x, recalled))};
    if (d_.node.is("GRU")) {
      Value* update = activate(0, plus(gate(x, 0), gate(recalled, 0)));
      Value* reset = activate(0, plus(gate(x, 1), gate(recalled, 1)));
      Value* kept = d_.flag("linear_before_reset")
                        ? d_("Mul", {reset, gate(recalled, 2)})
                        : plus(d_("MatMul", {d_("Mul", {reset, h}), gate(recurrent_, 2)}), gate(recurrent_bias_, 2));
      return {
          d_("Add", {d_("Mul", {complement(update), activate(1, plus(gate(x, 2), kept))}), d_("Mul", {update, h})})};
    }
    // The gates come in the order input, output, forget, cell.
    Value* gates = plus(x, recalled);
    const auto opening = [&](int64_t index, Value* memory) {
      return activate(
          0, plus(gate(gates, index), peepholes_ != nullptr ? d_("Mul", {gate(peepholes_, index), memory}) : nullptr));
    };
    Value* input = opening(0, state[1]);
    Value* forget = d_.flag("input_forget") ? complement(input) : opening(2, state[1]);
    Value* memory = d_("Add", {d_("Mul", {forget, state[1]}), d_("Mul", {input, activate(1, gate(gates, 3))})});
    return {d_("Mul", {opening(1, memory), activated(d_, activations_[2], memory)}), memory};
  }

  Draft& d_;
  int64_t index_;
  std::span<const ops::NamedActivation> activations_;
  int64_t hidden_;
  Value *recurrent_, *peepholes_;
  Value *input_bias_ = nullptr, *recurrent_bias_ = nullptr;
};

bool unroll(Draft& d) {
  const bool has_batch_first = d.flag("layout");
  Value* x = has_batch_first ? d.transpose(d.input(), {1, 0, 2}) : d.input();
  if (const int64_t steps = d.fixed_size(x, 0); steps < 1 || steps > kMostSteps) unsupported("it has {} steps", steps);
  std::vector<std::string> usual{"Sigmoid", "Tanh", "Tanh"};
  usual.resize(d.node.is("LSTM") ? 3 : 2);
  if (d.node.is("RNN")) usual = {"Tanh"};
  const std::vector<ops::NamedActivation> activations = activations_in(d, usual);
  const size_t directions = d.word("direction") == "bidirectional" ? 2 : 1;
  if (activations.size() < directions * usual.size()) invalid_model("it names too few activations");
  std::vector<Values> parts(3);
  for (size_t i = 0; i < directions; ++i) {
    Direction direction(d, static_cast<int64_t>(i), std::span(activations).subspan(i * usual.size()));
    for (const auto [index, result] :
         std::views::enumerate(direction.run(x, i == 1 || d.word("direction") == "reverse")))
      parts[index].push_back(d.unsqueeze(result, {index == 0 || has_batch_first ? 1 : 0}));
  }
  Values results{d.concat(parts[0], 1)};
  if (has_batch_first) results[0] = d.transpose(results[0], {2, 0, 1, 3});
  for (const Values& state : parts | std::views::drop(1))
    results.push_back(state.empty() ? nullptr : d.concat(state, has_batch_first ? 1 : 0));
  return d.give(results);
}

const Register kRecurrent{{.name = "unroll",
                           .text = "unrolled into its steps",
                           .operators = {"GRU", "LSTM", "RNN"},
                           .write = unroll,
                           .rank = 5}};

}  // namespace
}  // namespace assay::repair
