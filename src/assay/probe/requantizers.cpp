// A quantised product has an exact integer sum, which a multiplier turns into steps of the result. In floating point
// that gives the nearest step. In fixed point it is first rounded to a few guard bits below the step; gemmlowp rounds
// it to a whole number before it shifts, so there the miss grows with the multiplier.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/engines/profile_file.h"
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
constexpr Setting kLargeMultiplier{0.1873, 15, 7};

// A requantiser in float32 misses the nearest step by less than this.
constexpr double kFloatMiss = 2e-4;

// Up to so many steps, an engine that computes in 16-bit floats is still finer than one with few guard bits.
constexpr double kFewSteps = 16;

Experiment product_of(const std::string& op, DType activations, const Setting& setting, Random& random) {
  const auto integer = [&](int64_t most) {
    return static_cast<double>(static_cast<int64_t>(random.next() % (2 * most + 1)) - most);
  };
  const Dims input = op == "Conv" ? Dims{1, kSide, 8, 16} : Dims{1, 2 * kSide, kSide};
  const Dims weights = op == "Conv" ? Dims{kSide, kSide, 1, 1} : Dims{kSide, kSide};
  const auto scalar = [](double value) { return scalar_of(DType::kFloat32, value); };
  return {
      Experiment::Topic::kRequantizer,
      DType::kFloat32,
      text("{} of {}", op, activations),
      op,
      {{"QuantizeLinear", {"x", "x_scale", "zero"}, {}, "xq"},
       {"DequantizeLinear", {"xq", "x_scale", "zero"}, {}, "xd"},
       {"DequantizeLinear", {"w", "w_scale", "w_zero"}, {}, "wd"},
       {op, {"xd", "wd"}, {}, "sum"},
       {"QuantizeLinear", {"sum", "y_scale", "zero"}, {}, "yq"},
       {"DequantizeLinear", {"yq", "y_scale", "zero"}}},
      {{"x", filled(DType::kFloat32, input, [&](int64_t) { return kInputScale * integer(setting.largest_input); })}},
      {{"w", filled(DType::kInt8, weights, [&](int64_t) { return integer(setting.largest_weight); })},
       {"x_scale", scalar(kInputScale)},
       {"w_scale", scalar(kWeightScale)},
       {"y_scale", scalar(kInputScale * kWeightScale / setting.multiplier)},
       {"zero", scalar_of(activations, activations == DType::kUint8 ? 128 : 0)},
       {"w_zero", scalar_of(DType::kInt8, 0)}}};
}

double step_of(const Experiment& product) { return number_at(product.weights.at("y_scale"), 0); }

// By how much more than half a step the results of up to so many steps are off.
double largest_miss(const Experiment& product, double most_steps) {
  Experiment unrounded = product;
  unrounded.steps.resize(unrounded.steps.size() - 2);
  unrounded.steps.back().output = "y";
  const double step = step_of(product);
  double miss = 0;
  for (const auto [got, sum] : std::views::zip(numbers_of(product.result), numbers_of(unrounded.expected().values))) {
    if (std::abs(sum / step) > most_steps) continue;
    miss = std::isfinite(got) ? std::max(miss, std::abs(std::round(got / step) - sum / step) - 0.5) : INFINITY;
  }
  return miss;
}

}  // namespace

void add_requantizers(Experiments& experiments) {
  Random random(5);
  for (const DType activations : {DType::kInt8, DType::kUint8}) {
    for (const char* op : {"Conv", "MatMul"}) {
      for (const Setting& setting : {kSmallMultiplier, kLargeMultiplier})
        experiments.push_back(product_of(op, activations, setting, random));
    }
  }
}

void read_requantizers(const Experiments& experiments, Profile& profile) {
  const Rounding floats(profile, DType::kFloat32);
  const bool is_narrow = floats.unit > Profile().storage.unit_roundoff() * 2;
  double with_small = 0;
  double with_large = 0;
  for (const Experiment* each : results_on(experiments, Experiment::Topic::kRequantizer, DType::kFloat32)) {
    if (each->share_imitated_by(profile) > 0.999) continue;
    double& miss =
        kInputScale * kWeightScale / step_of(*each) > 2 * kSmallMultiplier.multiplier ? with_large : with_small;
    miss = std::max(miss, largest_miss(*each, is_narrow ? kFewSteps : INT8_MAX));
  }
  if (std::max(with_small, with_large) <= std::max(kFloatMiss, is_narrow ? 3 * floats.unit * kFewSteps : 0)) return;
  for (int64_t bits = engines::kUsualGuardBits; bits >= engines::kFewestGuardBits; --bits) {
    const double slack = engines::slack_of_guard_bits(bits);
    const bool rounds_twice = with_large > 2 * slack && with_large <= kLargeMultiplier.multiplier;
    if (with_small > slack || (with_large > slack && !rounds_twice)) continue;
    profile.step_slack = slack;
    profile.rounds_twice = rounds_twice;
    return;
  }
}

}  // namespace assay::probe
