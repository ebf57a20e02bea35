#include "assay/verify/report/reporter.h"

#include <ranges>
#include <utility>

#include "assay/engines/refusal.h"

namespace assay::verify {
namespace {

// Each costs a run of the reference.
constexpr size_t kMostEffects = 8;

}  // namespace

Finding Reporter::describe(const VerifyContext& context, const Defect& defect, bool is_on_sample) {
  if (const auto* failed = std::get_if<engines::FailedRun>(&defect))
    return engines::explain(failed->failure, failed->model, failed->feeds);
  if (const auto* traced = std::get_if<TracedFailure>(&defect)) {
    Finding finding = finding_for(context, *traced);
    write_reproducer(traced->part, nullptr, reproducers_, finding);
    return finding;
  }
  if (const auto* unsteady = std::get_if<UnsteadyResult>(&defect)) {
    Finding finding = finding_for(context, *unsteady);
    const bool is_history = unsteady->cause == UnsteadyResult::Cause::kHistory;
    if (unsteady->is_traced)
      write_reproducer(unsteady->part, is_history ? &unsteady->earlier : nullptr, reproducers_, finding);
    return finding;
  }
  const auto& wrong = std::get<WrongResult>(defect);
  const Mismatch& mismatch = wrong.mismatch;
  Finding finding = finding_for(context, wrong, find_hypotheses(context, mismatch), remedy_for(context, wrong));
  const bool has_nodes = wrong.scope != WrongResult::Scope::kOutput;
  if (has_nodes && is_on_sample && !context.setup.is_body && finding.severity == Severity::kError &&
      errors_.size() < kMostEffects) {
    errors_.push_back({&mismatch.value(), mismatch.expected.values, mismatch.got});
    identities_.push_back(wrong.identity());
  }
  write_reproducer(context, mismatch, reproducers_,
                   has_nodes ? steps_of(mismatch.part.nodes)[0]->label : finding.tensor, finding);
  return finding;
}

// A setting can be tried only on nodes that are wrong when they are cut out.
Remedy Reporter::remedy_for(const VerifyContext& context, const WrongResult& wrong) {
  if (wrong.scope == WrongResult::Scope::kOutput) return {};
  if (wrong.scope == WrongResult::Scope::kNodes && wrong.alone != WrongResult::Alone::kWrong) return {};
  const std::vector<std::string> operators(std::from_range,
                                           wrong.mismatch.part.nodes | std::views::transform(&Node::op_type));
  const auto alike = remedies_.find(operators);
  Remedy remedy = find_remedy(context, wrong.mismatch, alike != remedies_.end() ? &alike->second : nullptr);
  remedies_[operators] = remedy;
  return remedy;
}

void Reporter::add_effects(numerics::Baseline& baseline, const TensorMap& honest, std::vector<Finding>& findings) {
  const std::vector<Finding> identities = std::exchange(identities_, {});
  const std::vector<std::vector<Effect>> effects =
      effects_of(std::exchange(errors_, {}), context_.model, baseline, honest);
  for (const auto& [identity, own] : std::views::zip(identities, effects)) {
    for (Finding& finding : findings) {
      if (finding.rule == identity.rule && finding.tensor == identity.tensor && finding.nodes == identity.nodes)
        finding.effects = own;
    }
  }
}

}  // namespace assay::verify
