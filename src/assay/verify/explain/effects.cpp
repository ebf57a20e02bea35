#include "assay/verify/explain/effects.h"

#include <cmath>
#include <utility>

#include "assay/base/progress.h"
#include "assay/interp/reference.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"

namespace assay::verify {
namespace {

using kernels::combine;
using kernels::Vec;

// The engine's inputs to the node were not quite the reference's, so it is the error that is carried over.
void inject(Estimate& value, const InjectedError& injected) {
  if (!is_float(value.dtype) || value.dims() != injected.got.dims() || injected.right.dims() != injected.got.dims()) {
    value = Estimate(injected.got);
    return;
  }
  const Tensor error = combine(injected.got, injected.right, std::minus{});
  const Tensor moved = combine(value.values, error, std::plus{});
  value.values =
      combine(moved, injected.got, [](const Vec& x, const Vec& got) { return select(is_finite(x), x, got); });
}

std::optional<Effect> effect_on(const std::string& name, const Estimate& right, const Tensor& moved) {
  Effect effect{.output = name, .change = INFINITY};
  if (moved.dims() != right.dims()) {
    effect.text = text("output \"{}\" gets the shape {} for {}", name, to_text(moved.dims()), to_text(right.dims()));
    return effect;
  }
  if (!is_numeric(right.dtype)) return std::nullopt;
  const std::vector<double> before = numbers_of(right.values);
  const std::vector<double> after = numbers_of(moved);
  int64_t changed = 0;
  int64_t lost = 0;
  effect.change = 0;
  for (int64_t i = 0; i < moved.size(); ++i) {
    if (before[i] == after[i] || (std::isnan(before[i]) && std::isnan(after[i]))) continue;
    ++changed;
    const double change = std::abs(after[i] - before[i]);
    lost += std::isfinite(change) ? 0 : 1;
    if (change <= effect.change || !std::isfinite(change)) continue;
    effect.change = change;
    effect.rounding = kBar * std::sqrt(right.variance_at(i));
  }
  if (changed == 0) return std::nullopt;
  const std::string values = counted(moved.size(), "value");
  if (lost > 0) {
    effect.change = INFINITY;
    effect.text = text("output \"{}\" stops being finite at {} of {}", name, lost, values);
  } else if (is_float(right.dtype)) {
    effect.text = text("output \"{}\" moves by {:.2g}, where rounding explains {:.{}g}", name, effect.change,
                       effect.rounding, effect.rounding < 1 ? 1 : 3);
  } else {
    effect.text = text("output \"{}\" changes at {} of {}, by up to {:.0f}", name, changed, values, effect.change);
  }
  return effect;
}

std::vector<Effect> effects_of_one(const InjectedError& injected, const Model& model, const TensorMap& feeds,
                                   const std::vector<Estimate>& right) {
  std::vector<Effect> effects;
  try {
    const std::vector<Estimate> moved =
        interp::run_reference(model, feeds, {}, [&](const Value& value, Estimate& result) {
          if (&value == injected.value) inject(result, injected);
        });
    for (size_t i = 0; i < moved.size(); ++i) {
      if (const auto effect = effect_on(model.graph->outputs[i]->name, right[i], moved[i].values))
        effects.push_back(*effect);
    }
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return {{.change = INFINITY, .text = text("the model cannot go on from this result: {}", error.what())}};
  }
  if (effects.empty()) effects.push_back({.text = "no output changes, on these inputs"});
  return effects;
}

}  // namespace

std::vector<std::vector<Effect>> effects_of(std::span<const InjectedError> errors, const Model& model,
                                            numerics::Baseline& baseline) {
  if (errors.empty()) return {};
  Progress progress("working out the effect of each fault", std::ssize(errors));
  if (!baseline.truth()) return {};
  std::vector<Estimate> right = *baseline.truth();
  try {
    for (size_t i = 0; i < right.size(); ++i) baseline.widen_by_noise(right[i], i, 0);
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return {};
  }
  std::vector<std::vector<Effect>> effects;
  for (const InjectedError& injected : errors) {
    effects.push_back(effects_of_one(injected, model, baseline.feeds(), right));
    progress.advance();
  }
  return effects;
}

}  // namespace assay::verify
