#include "assay/verify/explain/effects.h"

#include <cmath>
#include <ranges>
#include <unordered_set>

#include "assay/base/progress.h"
#include "assay/interp/reference.h"
#include "assay/interp/sampling.h"
#include "assay/ir/labels.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/distance.h"
#include "assay/tensor/elements.h"

namespace assay::verify {
namespace {

using kernels::combine;
using kernels::Vec;

// A bar below this is only that of underflow, around a value that must be exact.
constexpr double kNoRounding = 1e-35;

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
  Effect effect{.output = name, .change = INFINITY, .share = INFINITY};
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
  effect.share = relative_distance(right.values, moved);
  const std::string values = counted(moved.size(), "value");
  if (lost > 0) {
    effect.change = INFINITY;
    effect.text = text("output \"{}\" stops being finite at {} of {}", name, lost, values);
  } else if (is_float(right.dtype) && effect.rounding < kNoRounding) {
    effect.text = text("output \"{}\" moves by {:.2g}, where rounding explains nothing", name, effect.change);
  } else if (is_float(right.dtype)) {
    effect.text = text("output \"{}\" moves by {:.2g}, where rounding explains {:.{}g}", name, effect.change,
                       effect.rounding, effect.rounding < 1 ? 1 : 3);
  } else {
    effect.text = text("output \"{}\" changes at {} of {}, by up to {:.0f}", name, changed, values, effect.change);
  }
  return effect;
}

// A run of the reference with one error injected. It computes only what depends on that error, and reads the rest from
// the frame of the right run.
class FaultyRun {
 public:
  FaultyRun(const InjectedError& error, const Graph& graph, const interp::Frame& right)
      : error_(error), frame_(graph, &right) {}

  // The right run has computed the node, and still holds its inputs.
  void step(const Node& node, std::vector<Estimate> results, bool are_given, const Model& model) {
    const bool follows =
        !are_given && std::ranges::any_of(node.dependencies(), [&](const Value* v) { return changed_.contains(v); });
    if (!obstacle_.empty() || (!follows && &node != error_.value->producer())) return frame_.finish(node, {});
    try {
      if (follows) results = within(describe(node), [&] { return interp::evaluate(node, frame_, {model}); });
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      obstacle_ = error.what();
      return;
    }
    for (auto [output, result] : std::views::zip(node.outputs(), results)) {
      if (output == error_.value) inject(result, error_);
      if (output != nullptr) changed_.insert(output);
    }
    frame_.finish(node, std::move(results));
  }

  [[nodiscard]] std::vector<Effect> effects(const Graph& graph, const std::vector<Estimate>& right) const {
    if (!obstacle_.empty())
      return {{.change = INFINITY, .text = "the model cannot go on from this result: " + obstacle_, .share = INFINITY}};
    std::vector<Effect> found;
    for (const auto [output, expected] : std::views::zip(graph.outputs, right)) {
      if (const auto effect = effect_on(output->name, expected, frame_.get(*output).values)) found.push_back(*effect);
    }
    if (found.empty()) found.push_back({.text = "no output changes, on these inputs"});
    return found;
  }

 private:
  const InjectedError& error_;
  interp::Frame frame_;
  std::unordered_set<const Value*> changed_;
  std::string obstacle_;
};

}  // namespace

double impact_of(std::span<const Effect> effects) {
  return std::ranges::max(effects | std::views::transform(&Effect::share));
}

std::vector<std::vector<Effect>> effects_of(std::span<const InjectedError> errors, const Model& model,
                                            numerics::Baseline& baseline, const TensorMap& honest) {
  if (errors.empty()) return {};
  const Graph& graph = *model.graph;
  Progress progress("working out the effect of each fault", std::ssize(graph.nodes()));
  const TensorMap& feeds = baseline.feeds();
  interp::Frame frame(graph, feeds);
  std::vector<FaultyRun> runs;
  for (const InjectedError& error : errors) runs.emplace_back(error, graph, frame);
  std::vector<Estimate> right;
  try {
    for (const Node* node : graph.nodes()) {
      std::vector<Estimate> results = interp::evaluate_or_take(*node, frame, {model}, feeds);
      const bool are_given =
          std::ranges::all_of(node->outputs(), [&](const Value* v) { return v == nullptr || feeds.contains(v->name); });
      for (FaultyRun& run : runs) run.step(*node, results, are_given, model);
      frame.finish(*node, std::move(results));
      progress.advance();
    }
    for (const Value* output : graph.outputs) right.push_back(frame.get(*output));
    for (size_t i = 0; i < right.size(); ++i) {
      const auto sample = honest.find(graph.outputs[i]->name);
      if (sample != honest.end() && interp::widen_to_cover(right[i], sample->second)) {
        interp::widen_by_last_rounding(right[i], baseline.profile());
      } else {
        baseline.widen_by_noise(right[i], i, 0);
      }
    }
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return {};
  }
  std::vector<std::vector<Effect>> effects;
  for (const FaultyRun& run : runs) effects.push_back(run.effects(graph, right));
  return effects;
}

}  // namespace assay::verify
