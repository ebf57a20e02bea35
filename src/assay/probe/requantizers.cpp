// A quantised product has an exact integer sum, which a multiplier turns into steps of the result. In floating point
// that gives the nearest step. In fixed point it is first rounded to a few guard bits below the step; gemmlowp rounds
// it to a whole number before it shifts, so there the miss grows with the multiplier.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/engines/profile_file.h"
#include "assay/interp/designs.h"
#include "assay/ops/compose.h"
#include "assay/probe/studies.h"
#include "assay/tensor/elements.h"

namespace assay::probe {
namespace {

constexpr int64_t kSide = 64;

// Powers of two keep the input's way into integers exact.
constexpr double kInputScale = 0x1p-4;
constexpr double kWeightScale = 0x1p-6;

// The largest integers give results of about 50 steps. Weights of 7 bits do not saturate on x86.
struct Setting {
  double multiplier;
  int64_t largest_input, largest_weight;
};

constexpr Setting kSmallMultiplier{0.0023117, 127, 63};
constexpr Setting kMiddleMultiplier{0.0413, 31, 15};
constexpr Setting kLargeMultiplier{0.1873, 15, 7};

// A requantiser in float32 misses the nearest step by less than this.
constexpr double kFloatMiss = 2e-4;

// No 16-bit float can hold weights that are so much smaller, and an integer kernel does not notice.
constexpr double kTinyScale = 0x1p-24;

// An integer Softmax takes its exponentials and its reciprocal from tables, and is a design up to this error.
constexpr double kLargestSoftmaxError = 0x1p-7;
constexpr double kSoftmaxStep = 0x1p-8;

Tensor scale_of(double value) { return scalar_of(DType::kFloat32, value); }

// Puts quantisers around the steps, which read "xd" and give "exact". The result is in steps.
std::vector<Step> between_quantizers(const std::vector<Step>& inner, const std::string& result_zero) {
  std::vector<Step> steps{{"QuantizeLinear", {"x", "x_scale", "zero"}, {}, "xq"},
                          {"DequantizeLinear", {"xq", "x_scale", "zero"}, {}, "xd"}};
  steps.append_range(inner);
  steps.push_back({"QuantizeLinear", {"exact", "y_scale", result_zero}, {}, "yq"});
  steps.push_back({"DequantizeLinear", {"yq", "one", result_zero}});
  return steps;
}

double integer_up_to(int64_t most, Random& random) {
  return static_cast<double>(static_cast<int64_t>(random.next() % (2 * most + 1)) - most);
}

// A Conv has a bias, and a scale for each channel, so that many multipliers are tried: up to the setting's.
Experiment product_of(const std::string& op, DType activations, const Setting& setting, double weight_scale,
                      Random& random) {
  const bool is_conv = op == "Conv";
  const Dims input = is_conv ? Dims{1, kSide, 8, 16} : Dims{1, 2 * kSide, kSide};
  const Dims weights = is_conv ? Dims{kSide, kSide, 1, 1} : Dims{kSide, kSide};
  const Dims channels = is_conv ? Dims{kSide} : Dims{};
  const Tensor scales = filled(DType::kFloat32, channels,
                               [&](int64_t i) { return weight_scale * (1 - static_cast<double>(i) / (2 * kSide)); });
  Experiment made{
      weight_scale == kTinyScale * kWeightScale ? Experiment::Topic::kTinyScales : Experiment::Topic::kRequantizer,
      activations,
      "quantised " + op,
      op,
      {{"DequantizeLinear", {"w", "w_scale", "w_zero"}, {ops::with("axis", 0)}, "wd"}, {op, {"xd", "wd"}, {}, "exact"}},
      {{"x", filled(DType::kFloat32, input,
                    [&](int64_t) { return kInputScale * integer_up_to(setting.largest_input, random); })}},
      {{"w", filled(DType::kInt8, weights, [&](int64_t) { return integer_up_to(setting.largest_weight, random); })},
       {"x_scale", scale_of(kInputScale)},
       {"w_scale", scales},
       {"y_scale", scale_of(kInputScale * weight_scale / setting.multiplier)},
       {"one", scale_of(1)},
       {"zero", scalar_of(activations, activations == DType::kUint8 ? 128 : 0)},
       {"w_zero", Tensor::zeros(DType::kInt8, channels)}}};
  if (is_conv) {
    const auto most = static_cast<int64_t>(20 / setting.multiplier);
    made.weights["b"] = filled(DType::kInt32, channels, [&](int64_t) { return integer_up_to(most, random); });
    made.weights["b_scale"] =
        filled(DType::kFloat32, channels, [&](int64_t i) { return kInputScale * number_at(scales, i); });
    made.steps.back().inputs.emplace_back("bd");
    made.steps.insert(made.steps.begin(), {"DequantizeLinear", {"b", "b_scale"}, {ops::with("axis", 0)}, "bd"});
  }
  made.steps = between_quantizers(made.steps, "zero");
  return made;
}

// An operator after a product, with a coarse quantiser between the two. The values are of about 2.
Experiment fusion_of(const std::string& op, DType activations, Random& random) {
  Experiment made = product_of("Conv", activations, kSmallMultiplier, 0x1p-10, random);
  std::vector<Step> inner(made.steps.begin() + 2, made.steps.end() - 2);
  inner.back().output = "product";
  const auto add_constant = [&](const std::string& name, double scale) {
    made.weights[name] = filled(activations, {16}, [&](int64_t) { return 80 + integer_up_to(40, random); });
    made.weights[name + "_scale"] = scale_of(scale);
    made.weights[name + "_zero"] = scalar_of(activations, 0);
    inner.insert(inner.end() - 1, {"DequantizeLinear", {name, name + "_scale", name + "_zero"}, {}, name + "_d"});
  };
  // The pair that ends a norm.
  if (op == "Add") {
    inner = {{"Mul", {"xd", "gain_d"}, {}, "product"}};
    add_constant("gain", 0.003);
    add_constant("shift", 0.003);
  }
  // SiLU.
  if (op == "Mul") inner = {{"Sigmoid", {"xd"}, {}, "product"}};
  inner.push_back({"QuantizeLinear", {"product", "coarse", "zero"}, {}, "inner_q"});
  inner.push_back({"DequantizeLinear", {"inner_q", "coarse", "zero"}, {}, "inner"});
  inner.push_back({op, {"inner"}, {}, "exact"});
  if (op == "Add") inner.back().inputs.emplace_back("shift_d");
  if (op == "Mul" || op == "Concat") inner.back().inputs.emplace_back("xd");
  if (op == "Concat") inner.back().attributes = {ops::with("axis", 1)};
  made.weights["coarse"] = scale_of(8 * number_at(made.weights.at("y_scale"), 0));
  made.steps = between_quantizers(inner, "zero");
  std::tie(made.topic, made.kernel, made.op_type) =
      std::tuple(Experiment::Topic::kQuantizedFusion, "quantised " + op, op);
  std::erase_if(made.weights, [&](const auto& weight) {
    return std::ranges::none_of(made.steps,
                                [&](const Step& step) { return std::ranges::contains(step.inputs, weight.first); });
  });
  return made;
}

Experiment softmax_of(DType activations, int64_t length, double input_scale, Random& random) {
  const bool is_unsigned = activations == DType::kUint8;
  const auto logit = [&](int64_t) { return input_scale * std::clamp(std::round(32 * random.normal()), -127.0, 127.0); };
  return {Experiment::Topic::kQuantizedFunction,
          activations,
          "quantised Softmax",
          "Softmax",
          between_quantizers({{"Softmax", {"xd"}, {}, "exact"}}, "y_zero"),
          {{"x", filled(DType::kFloat32, {1, 8, 16384 / 8 / length, length}, logit)}},
          {{"x_scale", scale_of(input_scale)},
           {"y_scale", scale_of(kSoftmaxStep)},
           {"one", scale_of(1)},
           {"zero", scalar_of(activations, is_unsigned ? 128 : 0)},
           {"y_zero", scalar_of(activations, is_unsigned ? 0 : INT8_MIN)}}};
}

// A mean of integers within `spread` of a zero point that is off the middle.
Experiment mean_of(const Step& step, DType activations, int64_t spread, double multiplier, Random& random) {
  const double zero = activations == DType::kUint8 ? 200 : 72;
  const auto value = [&](int64_t) { return zero + integer_up_to(spread, random); };
  Experiment made{Experiment::Topic::kQuantizedMean,
                  activations,
                  "quantised " + step.op_type,
                  step.op_type,
                  between_quantizers({step}, "y_zero"),
                  {{"xq", filled(activations, {1, 128, 7, 7}, value)}},
                  {{"x_scale", scale_of(kInputScale)},
                   {"y_scale", scale_of(kInputScale / multiplier)},
                   {"one", scale_of(1)},
                   {"zero", scalar_of(activations, zero)},
                   {"y_zero", scalar_of(activations, activations == DType::kUint8 ? 128 : 0)}}};
  made.steps.erase(made.steps.begin());
  if (step.inputs.size() > 1) made.weights["axes"] = tensor_of(DType::kInt64, {2}, std::vector<int64_t>{2, 3});
  return made;
}

double step_of(const Experiment& experiment) { return number_at(experiment.weights.at("y_scale"), 0); }

// By how much more than half a step the results are off, where they are not clipped.
double largest_miss(const Experiment& experiment) {
  Experiment unrounded = experiment;
  unrounded.steps.resize(unrounded.steps.size() - 2);
  unrounded.steps.back().output = "y";
  const double most = experiment.op_type == "Softmax" ? UINT8_MAX : INT8_MAX;
  double miss = 0;
  for (const auto [got, exact] :
       std::views::zip(numbers_of(experiment.result), numbers_of(unrounded.expected().values))) {
    const double steps = exact / step_of(experiment);
    if (std::abs(steps) <= most)
      miss = std::isfinite(got) ? std::max(miss, std::abs(std::round(got) - steps) - 0.5) : INFINITY;
  }
  return miss;
}

std::vector<const Experiment*> in_either_type(const Experiments& experiments, Experiment::Topic topic) {
  std::vector<const Experiment*> all = results_on(experiments, topic, DType::kInt8);
  all.append_range(results_on(experiments, topic, DType::kUint8));
  return all;
}

void read_rounding(const Experiments& experiments, Profile& profile) {
  double miss = 0;
  double beyond_sum = 0;  // what the last units of the integer sum do not explain
  for (const Experiment* each : in_either_type(experiments, Experiment::Topic::kRequantizer)) {
    const double multiplier = kInputScale * kWeightScale / step_of(*each);
    miss = std::max(miss, largest_miss(*each));
    beyond_sum = std::max(beyond_sum, largest_miss(*each) - interp::kUnitsOfSumMissed * multiplier);
  }
  for (int64_t bits = engines::kUsualGuardBits; miss > kFloatMiss && bits >= engines::kFewestGuardBits; --bits) {
    if (beyond_sum > engines::slack_of_guard_bits(bits)) continue;
    profile.step_slack = engines::slack_of_guard_bits(bits);
    profile.rounds_twice = miss > profile.step_slack;
    return;
  }
}

}  // namespace

void add_requantizers(DType activations, Experiments& experiments) {
  Random random(5);
  for (const char* op : {"Conv", "MatMul"}) {
    for (const Setting& setting : {kSmallMultiplier, kMiddleMultiplier, kLargeMultiplier})
      experiments.push_back(product_of(op, activations, setting, kWeightScale, random));
    experiments.push_back(product_of(op, activations, kSmallMultiplier, kTinyScale * kWeightScale, random));
  }
  for (const int64_t length : {8, 32, 128}) {
    for (const double scale : {0x1p-5, 0x1p-3}) experiments.push_back(softmax_of(activations, length, scale, random));
  }
  const Step pool{"AveragePool", {"xd"}, {ops::with("kernel_shape", Dims{3, 3})}, "exact"};
  experiments.push_back(mean_of(pool, activations, 50, 1.31, random));
  experiments.push_back(mean_of({"ReduceMean", {"xd", "axes"}, {}, "exact"}, activations, 6, 63.1, random));
  for (const char* op : {"Relu", "HardSwish", "HardSigmoid", "Sigmoid", "Tanh", "Gelu", "Add", "Mul", "Concat"})
    experiments.push_back(fusion_of(op, activations, random));
}

void read_requantizers(const Experiments& experiments, Profile& profile) {
  // An engine that computes quantised nodes in narrow floats has no requantiser. Its floats' error bars hold.
  const Rounding floats(profile, DType::kFloat32);
  const std::vector<const Experiment*> tiny = in_either_type(experiments, Experiment::Topic::kTinyScales);
  const bool is_narrow = std::max(floats.factors, floats.accumulator) > 2 * Profile().storage.unit_roundoff();
  const auto is_near = [](const Experiment* each) { return largest_miss(*each) < 0.5; };
  const auto is_imitated = [&](const Experiment* each) {
    return each->share_imitated_by(profile) > kShareOfSameDesign;
  };
  if (is_narrow && (tiny.empty() || !std::ranges::all_of(tiny, is_near) || std::ranges::all_of(tiny, is_imitated)))
    return;
  profile.has_integer_kernels = is_narrow;
  read_rounding(experiments, profile);

  for (const Experiment* each : in_either_type(experiments, Experiment::Topic::kQuantizedFusion)) {
    Experiment unrounded = *each;
    *std::ranges::find(unrounded.steps, "inner", &Step::output) = {"Identity", {"product"}, {}, "inner"};
    if (largest_miss(*each) < 0.5 || largest_miss(unrounded) >= 0.5) continue;
    profile.has_integer_kernels = true;
    profile.allowances[{each->op_type, DType::kInt8}].skips_quantizer = true;
  }

  double error = 0;
  for (const Experiment* each : in_either_type(experiments, Experiment::Topic::kQuantizedFunction))
    error = std::max(error, (largest_miss(*each) - profile.step_slack - kFloatMiss) * step_of(*each));
  if (error <= 0 || error > kLargestSoftmaxError || profile.step_slack == 0) return;
  profile.has_integer_kernels = true;
  profile.allowances[{"Softmax", DType::kInt8}] = {.absolute = allowance_above(error)};
}

}  // namespace assay::probe
