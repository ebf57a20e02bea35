#include "assay/verify/explain/hypotheses.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <ranges>

#include "assay/engines/descriptor.h"
#include "assay/interp/reference.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"
#include "assay/verify/explain/narrowing.h"

namespace assay::verify {
namespace {

using Mode = ops::RoundingMode::Kind;

// Under a precision that explains the errors, the worst is at least this many σ. A smaller one merely hides them.
constexpr double kTellingScore = 0.3;

// An error over this share of the values is no approximation.
constexpr double kCoarsest = 0.05;

struct Approximation {
  std::string_view text;
  double (*of)(double);
};

constexpr auto kApproximations = std::to_array<Approximation>({
    {"GELU in its tanh form",
     [](double x) {
       return x / 2 * (1 + std::tanh(std::numbers::inv_sqrtpi * std::numbers::sqrt2 * (x + 0.044715 * x * x * x)));
     }},
    {"GELU in its exact form", [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
    {"GELU as x·sigmoid(1.702x)", [](double x) { return x / (1 + std::exp(-1.702 * x)); }},
    {"erf by a tanh, as in GELU's tanh form",
     [](double x) { return std::tanh(2 * std::numbers::inv_sqrtpi * (x + 2 * 0.044715 * x * x * x)); }},
    {"SiLU", [](double x) { return x / (1 + std::exp(-x)); }},
    {"a hard sigmoid of slope 1/6", [](double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {"a hard sigmoid of slope 1/5", [](double x) { return std::clamp(x / 5 + 0.5, 0.0, 1.0); }},
    {"a hard swish", [](double x) { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }},
    {"a hard tanh", [](double x) { return std::clamp(x, -1.0, 1.0); }},
});

constexpr std::array kActivations{"Celu", "Cos",  "Elu",     "Erf", "Exp",      "Gelu",  "Log",
                                  "Mish", "Selu", "Sigmoid", "Sin", "Softplus", "Swish", "Tanh"};
constexpr std::array kProducts{"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"};

class Explainer {
 public:
  Explainer(const VerifyContext& context, const Mismatch& mismatch, Hypotheses& found)
      : context_(context), mismatch_(mismatch), errors_(mismatch.expected, mismatch.got), found_(found) {}

  std::vector<Explanation> explain() {
    if (numerics::Guess layout = numerics::transposed(mismatch_.expected, mismatch_.got)) return {*layout};
    if (numerics::Guess type = quantizes() ? std::nullopt : narrowed_type(context_, mismatch_, errors_)) return {*type};
    numerics::Guess place = one_channel(errors_).or_else([&] { return only_borders(errors_); });
    numerics::Guess cause =
        not_finite(errors_)
            .or_else([&] { return wrapped_bias(); })
            .or_else([&] { return flushed(); })
            .or_else([&] {
              return numerics::narrowed_integers(mismatch_.expected.rounded(), mismatch_.got, largest_input());
            })
            .or_else([&] { return known_activation(); })
            .or_else([&] { return saturated(errors_); })
            .or_else([&] { return narrow_storage(); })
            .or_else([&] { return truncation(); })
            .or_else([&] { return gain_or_offset(errors_); });
    if (!cause && !place && !quantizes()) cause = some_activation().or_else([&] { return narrow_arithmetic(); });
    // Large values may well lie at the edges, whatever the padding.
    if (place && cause && place->kind == "borders" && cause->kind == "saturation" && quantizes()) place.reset();
    std::vector<Explanation> fits;
    for (const numerics::Guess& guess : {place, cause}) {
      if (guess) fits.push_back(*guess);
    }
    return fits;
  }

 private:
  [[nodiscard]] const Node* find_node(std::span<const char* const> types) const {
    const auto found = std::ranges::find_if(
        mismatch_.part.nodes, [&](const Node* node) { return std::ranges::contains(types, node->op_type); });
    return found != mismatch_.part.nodes.end() ? *found : nullptr;
  }

  [[nodiscard]] double largest_input() const {
    double largest = 0;
    for (const Tensor& input : mismatch_.part.inputs | std::views::values) {
      if (!is_integer(input.dtype())) continue;
      const Statistics s = statistics_of(input);
      largest = std::max({largest, -s.min, s.max});
    }
    return largest;
  }

  // The engine's worst score, if it is right under another profile.
  [[nodiscard]] std::optional<double> score_under(const Profile& profile) const {
    if (!is_short(mismatch_.part.nodes) || mismatch_.grid) return std::nullopt;
    try {
      const Estimate expected =
          interp::run_reference(*mismatch_.part.model, mismatch_.part.inputs, {Mode::kBars, &profile})
              .at(mismatch_.output);
      const numerics::Comparison comparison = numerics::compare(expected, mismatch_.got, {profile, expected.dtype});
      return comparison.is_right() ? std::optional(comparison.worst_score) : std::nullopt;
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      return std::nullopt;
    }
  }

  // Wide error bars pass any small error. So a narrower arithmetic fits only if it is narrower than the one that the
  // engine is held to, and if imitating it gives errors of about the size that the engine has.
  [[nodiscard]] bool makes_such_errors(const Profile& profile) const {
    // `sim` rounds a sum after every 16 terms, and an engine may do so after each.
    const double largest_ratio = profile.accumulator != context_.profile().accumulator ? 8 : 3;
    const Rounding held = context_.rounding(mismatch_.expected);
    const Rounding own(profile, errors_.dtype);
    if (own.factors <= held.factors && own.accumulator <= held.accumulator && own.unit <= held.unit) return false;
    const std::vector<double> imitated =
        numbers_of(interp::run_reference(*mismatch_.part.model, mismatch_.part.inputs, {Mode::kImitate, &profile})
                       .at(mismatch_.output)
                       .values);
    double of_engine = 0;
    double of_imitation = 0;
    for (const int64_t i : errors_.region()) {
      if (!std::isfinite(errors_.got[i] - errors_.right[i]) || !std::isfinite(imitated.at(i))) continue;
      of_engine += std::pow(errors_.got[i] - errors_.right[i], 2);
      of_imitation += std::pow(imitated[i] - errors_.right[i], 2);
    }
    const double ratio = std::sqrt(of_engine / of_imitation);
    return ratio < largest_ratio && ratio > 1 / largest_ratio;
  }

  numerics::Guess flushed() {
    if (context_.profile().flushes_in(errors_.dtype) || quantizes() || !is_right_if_flushed(context_, mismatch_))
      return std::nullopt;
    found_.help =
        "if the device is meant to do that, declare flush_to_zero = true in its profile; else scale the values up";
    return Explanation{"flushed-subnormals", kFlushed};
  }

  [[nodiscard]] const Tensor* lone_input() const {
    const TensorMap& inputs = mismatch_.part.inputs;
    return inputs.size() == 1 && inputs.begin()->second.dims() == errors_.dims && is_float(errors_.dtype) &&
                   is_float(inputs.begin()->second.dtype())
               ? &inputs.begin()->second
               : nullptr;
  }

  Explanation approximate(const Node& node, const std::string& what) {
    double largest = 0;
    for (const int64_t i : errors_.wrong) largest = std::max(largest, std::abs(errors_.got[i] - errors_.right[i]));
    found_.help = text("if the device is meant to do that, allow it in its profile: [operators.{}] absolute = {:.1e}",
                       node.op_type, largest * 1.2);
    return {"approximate-activation", text("the engine computes {}, off by up to {:.2g}", what, largest)};
  }

  numerics::Guess known_activation() {
    const Node* node = find_node(kActivations);
    if (node == nullptr || lone_input() == nullptr) return std::nullopt;
    const std::vector<double> x = numbers_of(*lone_input());
    // Wide error bars may let several pass, so the nearest is the one to try.
    const auto distance = [&](const Approximation& each) {
      double sum = 0;
      for (const int64_t i : errors_.region()) sum += std::fmin(std::abs(each.of(x[i]) - errors_.got[i]), 1);
      return sum;
    };
    const auto [what, of] = std::ranges::min(kApproximations, {}, distance);
    const auto fits = [&](int64_t i) { return errors_.explains(of(x[i]), i, 2); };
    const auto is_nearer = [&](int64_t i) {
      return std::abs(of(x[i]) - errors_.got[i]) < std::abs(errors_.right[i] - errors_.got[i]);
    };
    if (std::ranges::all_of(errors_.region(), fits) && std::ranges::all_of(errors_.wrong, is_nearer))
      return approximate(*node, std::string(what));
    return std::nullopt;
  }

  numerics::Guess some_activation() {
    const Node* node = find_node(kActivations);
    const auto is_small = [&](int64_t i) {
      return std::abs(errors_.got[i] - errors_.right[i]) < kCoarsest * std::max(std::abs(errors_.right[i]), 1.0);
    };
    if (node == nullptr || lone_input() == nullptr || !std::ranges::all_of(errors_.wrong, is_small))
      return std::nullopt;
    return approximate(*node, text("{} by a table or a short polynomial", node->op_type));
  }

  [[nodiscard]] bool quantizes() const {
    return std::ranges::any_of(mismatch_.part.nodes,
                               [](const Node* node) { return is_quantize(*node) || node->is("Round"); });
  }

  // A quantiser gives a dead channel a tiny scale, and its bias then nearly fills the accumulator.
  numerics::Guess wrapped_bias() {
    for (const Node* node : mismatch_.part.nodes) {
      const Tensor* bias = is_dequantize(*node) ? node->inputs()[0]->constant() : nullptr;
      if (bias == nullptr || bias->dtype() != DType::kInt32 || bias->size() == 0) continue;
      const int64_t inner = errors_.dims.size() > 2 ? count_of(errors_.dims, 2, std::ssize(errors_.dims)) : 1;
      const auto is_huge = [&](int64_t i) {
        return std::abs(number_at(*bias, i / inner % bias->size())) > INT32_MAX / 2;
      };
      if (!is_huge(mismatch_.comparison.worst)) continue;
      return Explanation{"overflow", text("the bias \"{}\" nearly fills 32 bits there, so the sum wraps around; give "
                                          "that channel's weights a larger scale",
                                          node->inputs()[0]->name)};
    }
    return std::nullopt;
  }

  numerics::Guess truncation() {
    const bool has_steps = !is_float(errors_.dtype) || mismatch_.grid || quantizes();
    return has_steps ? truncated(errors_, mismatch_.grid ? numbers_of(mismatch_.grid->step) : std::vector<double>())
                     : std::nullopt;
  }

  Explanation lower_precision(const std::string& what, const std::string& declaration) {
    found_.help = text("if the engine is meant to do that, declare it: {}", declaration);
    return {"lower-precision", what};
  }

  std::string with_profile(const std::string& name) {
    found_.help_names_engine = true;
    engines::Spec spec = context_.setup.spec;
    const engines::EngineDescriptor* descriptor = engines::find_descriptor(spec.name);
    for (const char* key : {"precision", "accumulator", "ftz"}) {
      if (descriptor != nullptr && descriptor->options_declare_profile) spec.options.erase(key);
    }
    return "--engine " + spec.with_option("profile=" + name);
  }

  // Each result is a number of a narrower type than the model's.
  numerics::Guess narrow_storage() {
    if (!is_float(errors_.dtype)) return std::nullopt;
    for (const std::string name : {"bf16", "fp16"}) {
      Profile profile = profile_named(name);
      const auto is_held = [&](double x) { return profile.storage.round(x) == x || std::isnan(x); };
      if (!std::ranges::all_of(errors_.got, is_held) || std::ranges::all_of(errors_.right, is_held)) continue;
      const auto is_cut = [&](int64_t i) { return std::abs(errors_.got[i]) <= std::abs(errors_.right[i]); };
      profile.storage.truncates = profile.factors.truncates =
          errors_.wrong.size() > 16 && std::ranges::all_of(errors_.wrong, is_cut);
      const auto fits = [&] { return score_under(profile) && makes_such_errors(profile); };
      // Factors that are cut off may move a sum either way.
      if (!fits()) {
        profile.storage.truncates = profile.factors.truncates = true;
        if (!fits()) continue;
      }
      if (!profile.storage.truncates)
        return lower_precision(text("the result is computed in {}", profile.name), with_profile(name));
      found_.help = text(
          R"(if the device is meant to do that, give it a profile with storage = "{}" and rounding = "toward-zero")",
          name);
      return Explanation{"truncation", text("the result is cut off to {}, and not rounded", profile.name)};
    }
    return std::nullopt;
  }

  // The errors are noise, of the size that some narrower arithmetic makes.
  numerics::Guess narrow_arithmetic() {
    double dd = 0;
    double dy = 0;
    double yy = 0;
    for (const int64_t i : errors_.region()) {
      const double d = errors_.got[i] - errors_.right[i];
      if (!std::isfinite(d)) continue;
      dd += d * d;
      dy += d * errors_.right[i];
      yy += errors_.right[i] * errors_.right[i];
    }
    const double size = std::sqrt(dd / yy);
    if (!is_float(errors_.dtype) || !(size < kCoarsest) || dy * dy > dd * yy / 2) return std::nullopt;

    const auto fits = [&](const Profile& profile) {
      return score_under(profile).value_or(0) >= kTellingScore && makes_such_errors(profile);
    };
    const bool has_product = find_node(kProducts) != nullptr;
    if (has_product && fits(profile_named("tf32")))
      return lower_precision("the factors are rounded to TF32, or to float16", with_profile("tf32"));
    Profile narrow_sums = context_.profile();
    narrow_sums.accumulator = format_of(DType::kFloat16);
    if (has_product && context_.rounding(mismatch_.expected).unit >= narrow_sums.accumulator.unit_roundoff() &&
        fits(narrow_sums)) {
      return lower_precision("the sums are kept in 16 bits", "accumulator = \"fp16\" in its profile");
    }
    if (fits(profile_named("fp16"))) return lower_precision("the errors are those of float16", with_profile("fp16"));
    if (fits(profile_named("bf16"))) {
      return lower_precision(
          text("the errors are those of bfloat16{}", has_product ? ", or of factors in 8-bit integers" : ""),
          with_profile("bf16"));
    }
    if (std::ssize(errors_.wrong) * 2 < std::ssize(errors_.region())) return std::nullopt;
    return Explanation{"lower-precision",
                       text("the errors are spread like noise, and leave about {:.0f} bits right", -std::log2(size))};
  }

  const VerifyContext& context_;
  const Mismatch& mismatch_;
  numerics::Errors errors_;
  Hypotheses& found_;
};

}  // namespace

Hypotheses find_hypotheses(const VerifyContext& context, const Mismatch& mismatch) {
  const auto& [part, output, expected, got, comparison, grid, proven] = mismatch;
  if (comparison.pooled) return {{*comparison.pooled}};
  if (comparison.is_right() || !is_numeric(got.dtype()) || got.dtype() != expected.dtype || expected.objection)
    return {};
  Hypotheses found;
  if (!comparison.has_wrong_type) {
    found.fits = Explainer(context, mismatch, found).explain();
  } else if (const numerics::Guess layout = numerics::transposed(expected, got)) {
    found.fits = {*layout};
  }
  return found;
}

}  // namespace assay::verify
