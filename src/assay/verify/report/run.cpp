#include "assay/verify/report/run.h"

#include "assay/engines/kernel_engine.h"

namespace assay::verify {
namespace {

using State = Coverage::State;
using Subject = Coverage::Subject;

// One for each reason, in the order of the graph.
std::vector<Finding> findings_on_gaps(Graph& graph, const Coverage& coverage) {
  std::vector<Finding> findings;
  std::map<std::string, size_t> by_reason;
  for (const Node* node : all_nodes(graph)) {
    const Coverage::Entry* entry = coverage.find(Subject::kNode, node->label);
    if (entry == nullptr || !entry->is_gap()) continue;
    const auto& [reason, help] = entry->reason;
    const auto [place, is_new] = by_reason.emplace(reason, findings.size());
    if (is_new) {
      findings.push_back(
          {.rule = Rule::kNodeNotJudged,
           .severity = Severity::kWarning,
           .details = {reason},
           .help = help.empty()
                       ? "such a node never counts as right; the nodes after it were judged on the engine's values"
                       : help});
    }
    findings[place->second].nodes.push_back(node->label);
  }
  for (Finding& finding : findings) finding.message = text("{} could not be judged", abridge(finding.nodes));
  for (const Coverage::Entry& entry : coverage.entries(Subject::kOutput)) {
    if (!entry.is_gap()) continue;
    findings.push_back({.rule = Rule::kOutputNotJudged,
                        .severity = Severity::kWarning,
                        .tensor = entry.name,
                        .message = text("the output \"{}\" of the model as deployed could not be judged", entry.name),
                        .details = {entry.reason.text},
                        .help = "a fault in the engine's fusions would go unseen"});
  }
  return findings;
}

void count_coverage(Graph& graph, const Coverage& coverage, Run& run) {
  for (const Node* node : all_nodes(graph)) {
    const Coverage::Entry* entry = coverage.find(Subject::kNode, node->label);
    if (entry == nullptr) continue;
    if (entry->is_gap()) {
      run.unjudged_nodes.push_back({node->label, entry->reason.text});
    } else if (entry->state == State::kExempt) {
      run.exempt_nodes.push_back({node->label, entry->reason.text});
    } else {
      ++run.nodes_judged;
    }
  }
  for (const Coverage::Entry& entry : coverage.entries(Subject::kOutput)) {
    if (entry.is_gap()) run.unjudged_outputs.push_back({entry.name, entry.reason.text});
  }
  run.groups_unjudged = coverage.count_gaps(Subject::kFusion);
  run.groups_judged = std::ssize(coverage.entries(Subject::kFusion)) - run.groups_unjudged;
}

}  // namespace

void add_evidence(const VerifyContext& context, Evidence& evidence, Run& run) {
  run.findings.append_range(evidence.findings);
  if (evidence.coverage.entries(Subject::kNode).empty()) return;
  const std::shared_ptr<const engines::Engine> engine = context.runner.last_engine();
  Finding trusted{.rule = Rule::kTrustedNode,
                  .severity = Severity::kNote,
                  .help = "their results were taken as they came, and the nodes around them were judged"};
  bool are_all_exempt = true;
  for (const Node* node : all_nodes(*context.model.graph)) {
    const bool is_trusted = context.setup.trusted.contains(node);
    const std::string reason = is_trusted ? "it is trusted" : engine->why_left_to_reference(*node);
    if (is_trusted) trusted.nodes.push_back(node->label);
    if (!reason.empty()) evidence.coverage.exempt(node->label, reason);
    if (reason.empty() && evidence.exercised.contains(node->label) && !node->is("Constant"))
      run.exercised_nodes.push_back(node->label);
    are_all_exempt &= !reason.empty();
    if (const auto score = evidence.scores.find(node->label); reason.empty() && score != evidence.scores.end())
      run.scores.emplace_back(node->label, score->second);
  }
  trusted.message =
      text("{} trusted, and not judged: {}", counted(std::ssize(trusted.nodes), "node"), abridge(trusted.nodes));
  if (!trusted.nodes.empty()) run.findings.push_back(trusted);
  if (const auto note = engines::left_to_reference(*engine, context.model)) run.findings.push_back(*note);
  if (context.engine().is_emulated) {
    run.findings.push_back({.rule = Rule::kEmulatedDevice,
                            .severity = Severity::kNote,
                            .message = text("{} ran on software in place of its device", context.engine().device),
                            .help = "races were not looked for, and the real device may have other faults"});
  }
  if (are_all_exempt) {
    run.findings.push_back(
        {.rule = Rule::kNodeNotJudged,
         .severity = Severity::kWarning,
         .message = "no node was left to judge",
         .help = "each one is trusted, or of an operator or a form that the engine has no kernel for"});
  }
  run.closest_node = evidence.closest;
  run.closest_score = evidence.closest_score;
}

void conclude(Graph& graph, Coverage& coverage, io::Accepted& accepted, Run& run) {
  for (const Node* node : all_nodes(graph)) {
    if (coverage.find(Subject::kNode, node->label) == nullptr)
      coverage.record(Subject::kNode, node->label, State::kNotJudged, {"the engine did not run"});
  }
  if (coverage.count_gaps(Subject::kRun) == 0) run.findings.append_range(findings_on_gaps(graph, coverage));
  remove_repeats(run.findings);
  accepted.apply(run.findings, run.engine.name);
  for (const Finding& finding : run.findings) coverage.enter(finding);
  rank_and_merge(run.findings);
  count_coverage(graph, coverage, run);
  run.verdict = coverage.verdict();
  run.is_excused = coverage.is_excused();
}

}  // namespace assay::verify
