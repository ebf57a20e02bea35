// The study of functions that an engine approximates, by a table or a short polynomial.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "assay/probe/studies.h"
#include "assay/tensor/elements.h"

namespace assay::probe {
namespace {

using Mode = ops::RoundingMode::Kind;

constexpr int64_t kPoints = 4096;

// An approximation is a design only up to these errors, in float32 and in 16 bits. A coarser one is a fault.
constexpr double kLargestErrorInFloat = 0x1p-13;
constexpr double kLargestErrorInHalf = 0x1p-6;

// Its error comes back to zero again and again, at the table's entries or the polynomial's nodes. That of a gain or an
// offset does not, and that of a like function, such as the other form of GELU, has four swings.
constexpr int kFewestSwings = 5;

// The last points give results that are subnormal in float16.
constexpr int64_t kTinyPoints = 64;
constexpr double kSmallestNormalHalf = 0x1p-14;

// So short a sum shows no accumulator.
constexpr int64_t kSoftmaxRow = 16;

// So near to the bar, other inputs would pass it.
constexpr double kCloseScore = 6;

struct Function {
  // kMixed is relative above 1 and absolute below. kRounded is relative, and IEEE 754 has it correctly rounded.
  enum class Error : uint8_t { kMixed, kRelative, kRounded };

  const char* op_type;
  double low, high;  // A range of positive numbers is stepped through by ratios.
  Error error = Error::kMixed;
  const char* built_on = "";  // an earlier function, whose approximation it may inherit
};

constexpr std::array kFunctions{
    Function{"Sigmoid", -12, 12},
    Function{"Tanh", -6, 6},
    Function{"Erf", -4, 4},
    Function{"Gelu", -12, 12, Function::Error::kMixed, "Erf"},
    Function{"HardSwish", -6, 6},
    Function{"Softplus", -10, 10},
    Function{"Mish", -10, 10, Function::Error::kMixed, "Softplus"},
    Function{"Elu", -10, 4},
    Function{"LeakyRelu", -4, 4},
    Function{"Softmax", -0.5, 0.5, Function::Error::kRelative},
    Function{"Sin", -8, 8},
    Function{"Cos", -8, 8},
    Function{"Tan", -1.5, 1.5},
    Function{"Sinh", -4, 4},
    Function{"Asinh", -4, 4},
    Function{"Atanh", -0.9, 0.9},
    Function{"Atan", -8, 8},
    Function{"Asin", -1, 1},
    Function{"Acos", -1, 1},
    Function{"Log", 1e-3, 1e3},
    Function{"Exp", -8, 10, Function::Error::kRelative},
    Function{"Pow", 1e-6, 40, Function::Error::kRelative},
    Function{"Sqrt", 1e-3, 1e3, Function::Error::kRounded},
    Function{"Reciprocal", 1e-3, 1e3, Function::Error::kRounded},
    Function{"Div", 1e-2, 1e2, Function::Error::kRounded},
};

struct FunctionErrors {
  std::vector<double> shares;  // of the result's size, in the order of the points
  double among_tiny = 0;       // the largest where the result is subnormal in float16
};

FunctionErrors errors_of(Experiment experiment, const Function& function, const Profile& profile) {
  for (Tensor& input : experiment.inputs | std::views::values)
    input = ops::RoundingMode{Mode::kImitate, &profile}.admit(Estimate(input)).values;
  const double least_size = function.error == Function::Error::kMixed ? 1 : 0;
  FunctionErrors errors;
  for (const auto [got, right] :
       std::views::zip(numbers_of(experiment.result), numbers_of(experiment.expected().values))) {
    if (std::abs(right) < kSmallestNormalHalf) errors.among_tiny = std::max(errors.among_tiny, std::abs(got - right));
    if (std::abs(right) >= kSmallestNormalHalf || least_size > 0 || !profile.keeps_in_half(experiment.dtype))
      errors.shares.push_back((got - right) / std::max(std::abs(right), least_size));
  }
  return errors;
}

int swings_in(const std::vector<double>& errors, double peak) {
  int swings = 0;
  double side = 0;  // the sign of the swing that is under way
  for (const double error : errors) {
    if (error * side < peak / 8) side = 0;
    if (side != 0 || std::abs(error) < peak / 3) continue;
    side = std::copysign(1.0, error);
    ++swings;
  }
  return swings;
}

std::optional<Allowance> approximation_in(const Experiment& experiment, const Function& function,
                                          const Profile& profile) {
  const double share_imitated = experiment.share_imitated_by(profile);
  if (share_imitated == 1) return std::nullopt;
  const auto [errors, among_tiny] = errors_of(experiment, function, profile);
  if (!std::ranges::all_of(errors, [](double error) { return std::isfinite(error); })) return std::nullopt;
  const double peak = std::abs(std::ranges::max(errors, {}, [](double error) { return std::abs(error); }));
  const double mean = std::ranges::fold_left(errors, 0.0, std::plus()) / static_cast<double>(errors.size());
  const double unit = Rounding(profile, experiment.dtype, experiment.op_type).unit;
  const bool is_in_half = unit > kLargestErrorInFloat;
  const auto fits = [&](const Profile& design) {
    const numerics::Comparison comparison = experiment.judged_by(design);
    return comparison.is_right() && comparison.worst_score < kCloseScore;
  };
  // In 16 bits a reciprocal that is not correctly rounded is a gain, wherever one divisor serves many values.
  // So is an absolute error of several units, wherever the inputs lie close together.
  const Allowance* inherited = profile.allowance_for(function.built_on, experiment.dtype);
  const auto is_gain = [&] {
    if (experiment.op_type == "Softmax") return std::abs(mean) > unit;
    if (function.error == Function::Error::kRounded) return peak > 1.5 * unit;
    return function.error == Function::Error::kMixed && peak > (inherited != nullptr ? 1.5 : 5) * unit;
  };
  const bool has_gains = is_in_half && share_imitated < kShareOfSameDesign && is_gain();
  if (!has_gains && fits(profile)) return std::nullopt;

  // One function may flush what the engine's sums and products keep.
  Allowance allowance;
  if (profile.keeps_in_half(experiment.dtype) && among_tiny > kSmallestNormalHalf / 8 &&
      among_tiny <= kSmallestNormalHalf) {
    allowance.absolute = allowance_above(kSmallestNormalHalf);
    Profile flushing = profile;
    flushing.allowances[{experiment.op_type, experiment.dtype}] = allowance;
    if (!has_gains && experiment.judged_by(flushing).is_right()) return allowance;
  }
  const bool is_inherited = inherited != nullptr && peak <= 2 * inherited->relative;
  const bool is_fine = peak <= (is_in_half ? kLargestErrorInHalf : kLargestErrorInFloat);
  if (!is_inherited && (!is_fine || swings_in(errors, peak) < kFewestSwings)) return std::nullopt;
  allowance.relative = allowance_above(peak);
  if (function.error == Function::Error::kMixed) allowance.absolute = allowance.relative;
  return allowance;
}

// x/2·(1 + erf(x/√2)), as exporters write it before opset 20.
Experiment gelu_in_steps(Experiment gelu) {
  gelu.kernel = "Gelu as five nodes";
  gelu.op_type = "Erf";
  gelu.topic = Experiment::Topic::kGeluInSteps;
  gelu.steps = {{"Div", {"x", "root"}, {}, "scaled"},
                {"Erf", {"scaled"}, {}, "erf"},
                {"Add", {"erf", "one"}, {}, "sum"},
                {"Mul", {"x", "sum"}, {}, "twice"},
                {"Mul", {"twice", "half"}}};
  gelu.weights = {{"root", scalar_of(gelu.dtype, std::numbers::sqrt2)},
                  {"one", scalar_of(gelu.dtype, 1)},
                  {"half", scalar_of(gelu.dtype, 0.5)}};
  return gelu;
}

// Some converters put GELU's other form, with a tanh, in its place. That may be from a polynomial in its turn.
std::optional<Allowance> tanh_form_in(const Experiment& experiment) {
  double from_tanh_form = 0;
  double peak = 0;
  for (const auto [x, got] : std::views::zip(numbers_of(experiment.inputs.at("x")), numbers_of(experiment.result))) {
    const double other = x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    const double error = std::abs(got - x / 2 * (1 + std::erf(x / std::numbers::sqrt2)));
    if (!std::isfinite(got)) return std::nullopt;
    from_tanh_form = std::max(from_tanh_form, std::abs(got - other) / std::max(std::abs(x), 1.0));
    // An error of the Erf is multiplied by x/2.
    peak = std::max(
        peak, error / (experiment.op_type == "Erf" ? std::max(std::abs(x) / 2, 0.1) : std::max(std::abs(other), 1.0)));
  }
  if (from_tanh_form > kLargestErrorInFloat / 2) return std::nullopt;
  return Allowance{.absolute = allowance_above(peak),
                   .relative = experiment.op_type == "Erf" ? 0 : allowance_above(peak)};
}

// An input for a result that is subnormal in float16, where the function has such a one.
std::optional<double> tiny_point(const Function& function, double share) {
  const std::string_view op = function.op_type;
  if (op == "Exp" || op == "Softmax") return -10 - 3 * share;
  return function.low < 0 ? std::optional(4 * kSmallestNormalHalf * (share - 0.5)) : std::nullopt;
}

}  // namespace

void add_functions(DType dtype, Experiments& experiments) {
  Random random(4);
  for (const Function& function : kFunctions) {
    const std::string op = function.op_type;
    const Dims dims = op == "Softmax" ? Dims{kPoints / kSoftmaxRow, kSoftmaxRow} : Dims{kPoints};
    const auto point = [&](int64_t i) {
      const std::optional<double> tiny =
          i >= kPoints - kTinyPoints && i % 2 == 0 ? tiny_point(function, random.uniform()) : std::nullopt;
      if (tiny) return *tiny;
      const double share = op == "Softmax" ? random.uniform() : (static_cast<double>(i) + random.uniform()) / kPoints;
      return function.low > 0 ? function.low * std::pow(function.high / function.low, share)
                              : std::lerp(function.low, function.high, share);
    };
    Experiment made{Experiment::Topic::kFunction, dtype, op, op, {{op, {"x"}}}, {{"x", filled(dtype, dims, point)}}};
    if (op == "Div") {
      made.inputs["dividend"] = filled(dtype, {kPoints}, [&](int64_t) { return std::abs(full_number(random)); });
      made.steps[0].inputs = {"dividend", "x"};
    }
    // The cube in GELU. A GPU takes it by way of a logarithm.
    if (op == "Pow") {
      made.weights["exponent"] = scalar_of(dtype, 3);
      made.steps[0].inputs = {"x", "exponent"};
    }
    if (op == "Gelu" && dtype == DType::kFloat32) experiments.push_back(gelu_in_steps(made));
    experiments.push_back(std::move(made));
  }
}

void read_functions(const Experiments& experiments, Profile& profile) {
  for (const DType dtype : kProbedTypes) {
    for (const Experiment* each : results_on(experiments, Experiment::Topic::kFunction, dtype)) {
      const Function& function = *std::ranges::find(kFunctions, each->op_type, &Function::op_type);
      if (const std::optional<Allowance> allowance = approximation_in(*each, function, profile))
        profile.allowances[{each->op_type, dtype}] = *allowance;
    }
  }
  for (const Experiment& each : experiments) {
    const bool is_gelu = each.topic == Experiment::Topic::kGeluInSteps ||
                         (each.topic == Experiment::Topic::kFunction && each.op_type == "Gelu");
    if (!is_gelu || each.dtype != DType::kFloat32 || !each.result || each.judged_by(profile).is_right()) continue;
    if (const std::optional<Allowance> allowance = tanh_form_in(each))
      profile.allowances[{each.op_type, each.dtype}] = *allowance;
  }
}

}  // namespace assay::probe
