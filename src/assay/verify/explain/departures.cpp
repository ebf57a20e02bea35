#include "assay/verify/explain/departures.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/interp/reference.h"
#include "assay/ir/group.h"
#include "assay/probe/departures.h"
#include "assay/tensor/distance.h"

namespace assay::verify {
namespace {

using Mode = ops::RoundingMode::Kind;

// Each departure costs a run or two of the reference, which in a large model is not worth it for outputs so near.
constexpr double kLeastDistanceToSimulate = 1e-3;

bool touches_model(const VerifyContext& context, const probe::Departure& departure) {
  return std::ranges::any_of(all_nodes(*context.model.graph), [&](const Node* node) {
    // The quantisers at a model's ends are the CPU's, or as exact.
    const bool in_integers =
        context.profile().has_integer_kernels && (is_in_integer_kernel(*node) || is_dequantize(*node));
    const auto touches = [&](const Value* v) {
      return v != nullptr && departure.touches(*node, in_integers ? DType::kInt8 : context.declared_type(*v).dtype);
    };
    return std::ranges::any_of(node->outputs(), touches);
  });
}

std::string percent(double share) {
  if (!std::isfinite(share)) return "infinitely far";
  return share < 1e-5
             ? "under 0.001%"
             : text("{:.{}f}%", 100 * share, std::max(0, -1 - static_cast<int>(std::floor(std::log10(share)))));
}

// How far the outputs lie from the exact ones when the reference computes by a profile.
class Simulator {
 public:
  Simulator(const Model& model, const TensorMap& feeds, const std::vector<Estimate>& truth)
      : model_(model), feeds_(feeds), truth_(truth) {}

  // What `sim` cannot imitate is injected as noise of the size that the error bars give it.
  [[nodiscard]] std::vector<double> distances(const Profile& profile, bool is_imitated) const {
    Random random(0);
    const Profile own = profile.at_tap();
    const ops::RoundingMode mode{is_imitated ? Mode::kImitate : Mode::kNoise, &own, &random};
    std::vector<double> found;
    for (const auto& [right, got] : std::views::zip(truth_, interp::run_reference(model_, feeds_, mode)))
      found.push_back(distance(right, got.rounded()) / (is_imitated ? 1 : ops::RoundingMode::kAmplitude));
    return found;
  }

  static double distance(const Estimate& right, const Tensor& got) {
    if (!right.values.is_array() || !is_numeric(right.dtype) || got.size() == 0) return 0;
    return got.dims() == right.dims() ? relative_distance(right.values, got) : INFINITY;
  }

 private:
  const Model& model_;
  const TensorMap& feeds_;
  const std::vector<Estimate>& truth_;
};

// On the output that it moves the most.
Effect effect_of(const Graph& graph, const std::vector<double>& with, const std::vector<double>& without) {
  const auto cost = [&](size_t i) { return with[i] == without[i] ? 0 : std::abs(with[i] - without[i]); };
  const size_t worst = std::ranges::max(std::views::iota(size_t{0}, with.size()), {}, cost);
  if (cost(worst) == 0) return {.text = "no output changes, on these inputs (simulated)"};
  return {.output = graph.outputs[worst]->name,
          .change = with[worst],
          .rounding = without[worst],
          .text = text("output \"{}\" is {} from the exact result with it, and {} without (simulated)",
                       graph.outputs[worst]->name, percent(with[worst]), percent(without[worst])),
          .share = cost(worst)};
}

}  // namespace

void warn_of_departures(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline,
                        const TensorMap& outputs) {
  const std::optional<engines::Measured>& measured = context.engine().measured;
  if (!measured) return;
  std::vector<probe::Departure> departures = probe::departures_of(context.profile(), measured->presumed);
  std::erase_if(departures, [&](const probe::Departure& each) { return !touches_model(context, each); });
  if (departures.empty()) return;

  const Progress progress("working out what the engine's arithmetic costs");
  const Graph& graph = *context.model.graph;
  const bool has_truth = context.setup.explains && !graph.outputs.empty() && baseline.truth();
  double own_distance = 0;
  for (size_t i = 0; has_truth && i < graph.outputs.size(); ++i) {
    const auto got = outputs.find(graph.outputs[i]->name);
    if (got != outputs.end() && got->second)
      own_distance = std::max(own_distance, Simulator::distance(baseline.truth()->at(i), got->second));
  }
  std::map<bool, std::vector<double>> with_all;
  for (const std::vector<probe::Departure>& design : probe::by_design(departures)) {
    Finding finding = probe::warning_of(design, context.engine(), context.setup.spec);
    try {
      if (has_truth && context.setup.runs_parts_aside && own_distance < kLeastDistanceToSimulate) {
        finding.effects = {{.text = text("with all its departures, the engine's outputs are {} from the exact ones",
                                         percent(own_distance))}};
      } else if (has_truth) {
        const Simulator simulator(context.model, baseline.feeds(), *baseline.truth());
        const bool is_imitated = design[0].is_imitated;
        Profile without = context.profile();
        for (const probe::Departure& each : design) each.undo(without);
        if (!with_all.contains(is_imitated))
          with_all[is_imitated] = simulator.distances(context.profile(), is_imitated);
        finding.effects = {effect_of(graph, with_all.at(is_imitated), simulator.distances(without, is_imitated))};
        finding.impact = finding.effects[0].share;
        finding.details.push_back(text("the engine's own outputs are {} from the exact ones", percent(own_distance)));
      }
    } catch (const Error& error) {
      if (error.cause() == Cause::kUnavailable) throw;
      finding.details.push_back(text("its cost is not known, since the simulation stops at {}", error.what()));
    }
    evidence.add(design[0].design, std::move(finding));
  }
}

}  // namespace assay::verify
