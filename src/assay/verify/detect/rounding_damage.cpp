#include "assay/verify/detect/rounding_damage.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/interp/reference.h"
#include "assay/io/provenance.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/tensor/distance.h"

namespace assay::verify {
namespace {

constexpr double kWreckedShare = 0.05;
// Where one node loses that much of its own result, a smaller move of an output is told too.
constexpr double kNoticeableShare = 0.001;
constexpr double kGraveLoss = 0.02;
// The true outputs cost a run of the reference. A large model gets it only if a node rounds more coarsely than float32.
constexpr double kCoarseLoss = 5e-5;
constexpr int64_t kFewElements = 1 << 20;

// The node that by itself loses much, if one lies behind the output. Else the one at which the engine's distance from
// the true values grows the most.
const Node* source_of_damage(const Model& model, const TensorMap& feeds, const RoundingLosses& losses,
                             const Value& output) {
  const Group behind = nodes_behind(std::array{&output}, [](const Value&) { return false; });
  if (losses.largest > kGraveLoss && std::ranges::contains(behind, losses.coarsest)) return losses.coarsest;
  std::unordered_map<const Value*, double> distances;
  interp::run_reference(model, feeds, {}, [&](const Value& value, Estimate& truth) {
    const auto sample = losses.samples.find(&value);
    if (sample == losses.samples.end() || !truth.values.is_array() || truth.values.size() == 0) return;
    const double distance = relative_distance(sample_of(truth.values), sample->second);
    distances[&value] = std::isfinite(distance) ? distance : 0;
  });
  const auto largest = [&](const auto& values) {
    double most = 0;
    for (const Value* value : values) most = std::max(most, distances[value]);
    return most;
  };
  return std::ranges::max(behind, {},
                          [&](const Node* node) { return largest(node->outputs()) - largest(node->dependencies()); });
}

}  // namespace

void warn_of_rounding_damage(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline,
                             const TensorMap& outputs, const TappedRun& tapped) {
  const RoundingLosses& losses = tapped.losses;
  const auto tells_of_it = [](const Finding& finding) {
    constexpr std::array kRules{Rule::kLostToRounding, Rule::kLostPrecision, Rule::kOverflow, Rule::kUnstableOutput,
                                Rule::kFirstZeros};
    return finding.severity == Severity::kError || std::ranges::contains(kRules, finding.rule);
  };
  const bool is_worth_a_run = losses.largest > kCoarseLoss || losses.elements < kFewElements;
  if (!tapped.is_proven || losses.has_open_values || !is_worth_a_run ||
      std::ranges::any_of(evidence.findings, tells_of_it) || !baseline.truth())
    return;
  const Value* worst = nullptr;
  double share = context.dump == nullptr && losses.largest > kWreckedShare ? kNoticeableShare : kWreckedShare;
  for (const auto [output, truth] : std::views::zip(context.model.graph->outputs, *baseline.truth())) {
    const auto got = outputs.find(output->name);
    if (got == outputs.end() || !is_float(got->second.dtype()) || got->second.dims() != truth.dims() ||
        output->producer() == nullptr)
      continue;
    const double distance = relative_distance(truth.values, got->second);
    if (std::isfinite(distance) && distance > share) std::tie(worst, share) = std::pair(output, distance);
  }
  if (worst == nullptr) return;
  const Node* source = source_of_damage(context.model, baseline.feeds(), losses, *worst);
  evidence.add(
      worst->name,
      {.rule = Rule::kLostToRounding,
       .severity = Severity::kWarning,
       .nodes = {source->label},
       .message = text("rounding moves the output \"{}\" by {:.{}f}% of its size, most of all at {}", worst->name,
                       100 * share, share < kWreckedShare ? 1 : 0, describe(*source)),
       .details = {"each node is within the rounding that its types and attributes allow"},
       .help = "no fault of the engine was found; give that node and those before it a wider type or more accuracy",
       .sources = io::sources_of(std::array{source}),
       .impact = share});
}

}  // namespace assay::verify
