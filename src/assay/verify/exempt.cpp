#include "assay/verify/exempt.h"

#include <ranges>

#include "assay/engines/kernel_engine.h"

namespace assay::verify {

std::set<const Node*> trusted_nodes(const Model& model, const std::vector<std::string>& names) {
  std::set<const Node*> trusted;
  for (const std::string& name : names) {
    auto nodes = model.graph->nodes() | std::views::filter([&](const Node* node) {
                   return !name.empty() && (name == node->op_type || name == node->op_name() || name == node->domain ||
                                            name == node->label);
                 });
    if (nodes.empty()) {
      std::vector<std::string> known;
      for (const Node* node : model.graph->nodes())
        known.insert(known.end(), {node->op_type, node->domain, node->label});
      throw Error(Cause::kBadInput,
                  text("--trust names \"{}\", and the model has no such operator, domain or node", name),
                  suggest(name, known));
    }
    trusted.insert_range(nodes);
  }
  return trusted;
}

std::set<const Node*> record_exempt(const Trial& trial, Run& run) {
  Finding trusted{.rule = Rule::kTrustedNode,
                  .severity = Severity::kNote,
                  .help = "their results were taken as they came, and the nodes around them were judged"};
  std::set<const Node*> exempt;
  bool has_judged = false;
  for (const Node* node : trial.model.graph->nodes()) {
    const bool is_trusted = trial.setup.trusted.contains(node);
    const std::string reason = is_trusted ? "it is trusted" : trial.engine.why_left_to_reference(*node);
    has_judged |= reason.empty();
    if (reason.empty()) continue;
    exempt.insert(node);
    run.exempt_nodes.push_back({node->label, reason});
    if (is_trusted) trusted.nodes.push_back(node->label);
  }
  trusted.message =
      text("{} trusted, and not judged: {}", counted(std::ssize(trusted.nodes), "node"), abridge(trusted.nodes));
  if (!trusted.nodes.empty()) run.findings.push_back(trusted);
  if (const auto note = engines::left_to_reference(trial.engine, trial.model)) run.findings.push_back(*note);
  if (!has_judged && !exempt.empty()) {
    run.findings.push_back(
        {.rule = Rule::kNodeNotJudged,
         .severity = Severity::kWarning,
         .message = "no node was left to judge",
         .help = "each one is trusted, or of an operator or a form that the engine has no kernel for"});
  }
  return exempt;
}

}  // namespace assay::verify
