#include "assay/verify/report/reporter.h"

#include <ranges>
#include <utility>

#include "assay/engines/refusal.h"
#include "assay/verify/localize/tracing.h"

namespace assay::verify {
namespace {

// Each costs a run of the reference.
constexpr size_t kMostEffects = 8;
constexpr int kMostEffectsOfOneCause = 2;

// Faults are taken to have one cause if they lie in the same operators, in the same modes, and if the same hypotheses
// fit them and the same setting mends them. Where the engine runs another file, each may be an edit of its own.
std::string cause_of(const VerifyContext& context, const Group& nodes, const Finding& finding,
                     std::string_view more = "") {
  if (context.setup.runs_other_file) return {};
  std::string cause = text("{} {} {}", more, finding.workaround, join(finding.optimizers, " "));
  for (const Explanation& explanation : finding.explanations) cause += " " + explanation.kind;
  for (const Node* node : nodes) {
    cause += " " + node->op_name();
    for (const Attribute& attribute : node->attributes) {
      if (const auto* mode = std::get_if<std::string>(&attribute.content)) cause += " " + *mode;
    }
  }
  return cause;
}

// Where the engine was given another file, and only that one cannot run on the inputs, the fault is that file's.
Finding describe_failure(const VerifyContext& context, const engines::FailedRun& failed) {
  try {
    return engines::explain(failed.failure, failed.model, failed.feeds);
  } catch (const Error& error) {
    const bool is_other_file =
        error.cause() == Cause::kInvalidModel && context.engine_model.graph != context.model.graph;
    if (!is_other_file || !values_by_reference(context.model, failed.feeds)) throw;
    return {.rule = Rule::kEngineFailure,
            .message = "the file that the engine was given with model= cannot run on inputs that the model takes",
            .details = {error.what()},
            .help = "`assay diff` on the two files shows what was changed"};
  }
}

}  // namespace

Finding Reporter::describe(const VerifyContext& context, const Defect& defect, bool is_on_sample) {
  if (const auto* failed = std::get_if<engines::FailedRun>(&defect)) return describe_failure(context, *failed);
  if (const auto* traced = std::get_if<TracedFailure>(&defect)) {
    Finding finding = finding_for(context, *traced);
    finding.impact = INFINITY;
    finding.cause = cause_of(context, traced->part.nodes, finding,
                             traced->failure.kind() == engines::EngineFailure::Kind::kRefusal ? "refusal" : "");
    write_reproducer(traced->part, nullptr, reproducers_, finding);
    return finding;
  }
  if (const auto* unsteady = std::get_if<UnsteadyResult>(&defect)) {
    Finding finding = finding_for(context, *unsteady);
    if (unsteady->is_traced) finding.cause = cause_of(context, unsteady->part.nodes, finding);
    const bool is_history = unsteady->cause == UnsteadyResult::Cause::kHistory;
    if (unsteady->is_traced)
      write_reproducer(unsteady->part, is_history ? &unsteady->earlier : nullptr, reproducers_, finding);
    return finding;
  }
  const auto& wrong = std::get<WrongResult>(defect);
  if (!context.setup.explains) return finding_for(context, wrong, {}, {});
  const Mismatch& mismatch = wrong.mismatch;
  Finding finding = finding_for(context, wrong, find_hypotheses(context, mismatch), remedy_for(context, wrong));
  const bool has_nodes = wrong.scope != WrongResult::Scope::kOutput;
  if (has_nodes) {
    finding.cause = cause_of(context, mismatch.part.nodes, finding,
                             text("{} {}", mismatch.got.dtype(), wrong.alone == WrongResult::Alone::kRight));
  }
  if (has_nodes && is_on_sample && !context.setup.is_body && finding.severity == Severity::kError &&
      errors_.size() < kMostEffects &&
      (finding.cause.empty() || ++effects_by_cause_[finding.cause] <= kMostEffectsOfOneCause)) {
    errors_.push_back({&mismatch.value(), mismatch.expected.values, mismatch.got});
    identities_.push_back(wrong.identity());
  }
  write_reproducer(context, mismatch, reproducers_,
                   has_nodes ? steps_of(mismatch.part.nodes)[0]->label : finding.tensor, finding);
  if (wrong.alone == WrongResult::Alone::kRight && !finding.reproducer.empty())
    finding.reproducer_content = "these nodes and their inputs, on which the engine is right when they stand alone";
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
      if (finding.rule == identity.rule && finding.tensor == identity.tensor && finding.nodes == identity.nodes) {
        finding.effects = own;
        finding.impact = impact_of(own);
      }
    }
  }
}

}  // namespace assay::verify
