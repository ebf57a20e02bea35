// The studies of single operations: how their results are stored, and what happens at the ends of the range.
#include <algorithm>
#include <cmath>

#include "assay/probe/studies.h"
#include "assay/tensor/elements.h"

namespace assay::probe {
namespace {

using Topic = Experiment::Topic;

// The first row of each experiment on underflow gives a subnormal float32, and the second a subnormal float16.
constexpr int64_t kRow = 16;
constexpr std::array kSubnormalPowers{-129, -17};

// The overflow is scaled down again by this, so that a limit beyond 65504 can be seen.
constexpr double kBackInRange = 1.0 / 16;

// None if some operators flush and others do not, or if there is no result.
std::optional<bool> flushes(const Experiments& experiments, DType dtype, bool in_half) {
  std::set<bool> seen;
  for (const Experiment* each : results_on(experiments, Topic::kUnderflow, dtype))
    seen.insert(number_at(each->result, in_half ? each->result.size() / 2 : 0) == 0);
  return seen.size() == 1 ? std::optional(*seen.begin()) : std::nullopt;
}

double saturation_limit(const Experiment& overflow) {
  const double high = number_at(overflow.result, 0);
  const auto is = [&](double limit) {
    return std::abs(high / limit - 1) < 1e-6 && number_at(overflow.result, 1) == -high;
  };
  for (const double limit : {65504.0, 131008.0}) {
    // An engine that fuses the two steps saturates only the second.
    if (is(limit * kBackInRange) || is(limit)) return limit;
  }
  return 0;
}

}  // namespace

void add_storage(DType dtype, Experiments& experiments) {
  Random random(1);
  const auto numbers = [&] { return filled(dtype, {1024}, [&](int64_t) { return full_number(random); }); };
  for (const char* op : {"Mul", "Add"})
    experiments.push_back({Topic::kStorage, dtype, op, op, {{op, {"a", "b"}}}, {{"a", numbers()}, {"b", numbers()}}});
}

void read_storage(const Experiments& experiments, Profile& profile) {
  const std::vector<const Experiment*> results = results_on(experiments, Topic::kStorage, DType::kFloat32);
  for (const char* name : {"fp32", "fp16", "bf16"}) {
    for (const bool truncates : {false, true}) {
      Profile design = profile_named(name);
      design.storage.truncates = design.factors.truncates = truncates;
      const auto fits = [&](const Experiment* each) { return each->share_imitated_by(design) >= kShareOfSameDesign; };
      if (results.empty() || !std::ranges::all_of(results, fits)) continue;
      profile = design;
      return;
    }
  }
}

void add_range(DType dtype, Experiments& experiments) {
  const auto by_row = [&](const Dims& dims, double (*value_for)(int power)) {
    return filled(dtype, dims, [&](int64_t i) { return value_for(kSubnormalPowers.at(2 * i / count_of(dims))); });
  };
  const auto subnormal = [](int power) { return std::ldexp(1.0, power); };
  const auto add = [&](const char* op, TensorMap inputs, TensorMap weights) {
    const std::vector<std::string> names =
        inputs.size() + weights.size() == 1 ? std::vector<std::string>{"x"} : std::vector<std::string>{"x", "w"};
    experiments.push_back({Topic::kUnderflow, dtype, op, op, {{op, names}}, std::move(inputs), std::move(weights)});
  };
  const Tensor small = by_row({2, kRow}, subnormal);
  const auto diagonal = [&](const Dims& dims, double value) {
    return filled(dtype, dims, [&](int64_t i) { return i % (kRow + 1) == 0 ? value : 0; });
  };
  add("Add", {{"x", small}, {"w", small}}, {});
  add("Mul", {{"x", small}, {"w", filled(dtype, {2, kRow}, [](int64_t) { return 1; })}}, {});
  add("MatMul", {{"x", small}}, {{"w", diagonal({kRow, kRow}, 1)}});
  // Here both factors are normal numbers.
  add("Conv", {{"x", by_row({2, kRow, 1, 1}, [](int power) { return std::ldexp(1.0, power + 8); })}},
      {{"w", diagonal({kRow, kRow, 1, 1}, 0x1p-8)}});

  const auto pair = [&](double first, double second) { return tensor_of(dtype, {2}, std::array{first, second}); };
  experiments.push_back(
      {Topic::kOverflow,
       dtype,
       "Mul",
       "Mul",
       {{"Mul", {"a", "b"}, {}, "large"}, {"Mul", {"large", "back"}}},
       {{"a", pair(32768, -32768)}, {"b", pair(32768, 32768)}, {"back", pair(kBackInRange, kBackInRange)}}});
}

void read_range(const Experiments& experiments, Profile& profile) {
  const bool is_half = profile.keeps_in_half(DType::kFloat32);
  const std::optional<bool> in_floats = flushes(experiments, DType::kFloat32, is_half);
  profile.flushes = in_floats.value_or(false);
  profile.flushes_halves = flushes(experiments, DType::kFloat16, true);
  if (is_half && profile.flushes_halves != in_floats) profile.flushes_halves.reset();
  for (const DType dtype : kProbedTypes) {
    for (const Experiment* each : results_on(experiments, Topic::kOverflow, dtype)) {
      if (profile.keeps_in_half(dtype)) profile.saturates_at = std::max(profile.saturates_at, saturation_limit(*each));
    }
  }
}

}  // namespace assay::probe
