// Advice for hardware that cannot be measured here, from each engine's own rules.
#include <algorithm>
#include <array>
#include <ranges>

#include "assay/advise/advise.h"
#include "assay/io/config.h"
#include "assay/ir/functions.h"
#include "assay/lint/lint.h"

namespace assay::advise {
namespace {

constexpr double kTightP99Ms = 10, kLooseP99Ms = 100;  // p99, in milliseconds

constexpr size_t kMostSupportErrors = 3;

constexpr std::array kHardware{"nvidia-gpu", "jetson", "intel-cpu", "arm", "mixed"};

std::vector<std::string> operators_of(const std::vector<Node*>& nodes) {
  std::vector<std::string> found;
  for (const Node* node : nodes) {
    if (!std::ranges::contains(found, node->op_name())) found.push_back(node->op_name());
  }
  return found;
}

// What the engine cannot run in the model, according to lint's table or, if it is installed, to the engine itself.
std::vector<Finding> support_errors(const Options& options, const std::string& engine) {
  if (!engines::descriptor_of(engine).support) return {};
  const std::vector<std::string> rules{"unsupported-opset,unsupported-operator,unsupported-type,unsupported-form"};
  std::vector<Finding> findings =
      lint::lint({.model = options.model, .targets = {engine}, .selected = rules, .shapes = options.inputs.shapes})
          .findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::kError; });
  return findings;
}

// The best fit first.
std::vector<engines::Recommendation> recommendations_for(const engines::Deployment& deployment) {
  std::vector<engines::Recommendation> all;
  for (const engines::EngineDescriptor& engine : engines::descriptors()) {
    if (engine.tuning.recommend == nullptr) continue;
    if (auto recommendation = engine.tuning.recommend(deployment)) all.push_back(*std::move(recommendation));
  }
  std::ranges::stable_sort(all, {}, &engines::Recommendation::fit);
  return all;
}

}  // namespace

void recommend_by_rules(const Options& options, const Model& model, Report& report) {
  choice_among("--hardware", options.hardware, {kHardware.begin(), kHardware.end()});
  const Model flat = inline_functions(model);
  std::vector<Node*> custom = all_nodes(*flat.graph);
  std::erase_if(custom, [](const Node* node) { return canonical_domain(node->domain).empty(); });
  const double p99 = report.goal.p99_ms;
  const engines::Deployment deployment{.hardware = options.hardware,
                                       .model_path = io::quoted(options.model.string()),
                                       .model_kind = report.kind,
                                       .custom_operators = operators_of(custom),
                                       .has_tight_goal = p99 > 0 && p99 < kTightP99Ms,
                                       .has_loose_goal = p99 >= kLooseP99Ms};
  const auto is_custom = [&](const Finding& finding) {
    return std::ranges::any_of(custom,
                               [&](const Node* node) { return std::ranges::contains(finding.nodes, node->label); });
  };
  for (const engines::Recommendation& recommendation : recommendations_for(deployment)) {
    Choice choice{recommendation.spec, recommendation.reasons};
    if (deployment.has_tight_goal && recommendation.fit == engines::Recommendation::Fit::kTunedForHardware)
      choice.reasons.emplace_back("a goal under 10 ms favours an engine that is tuned for the hardware");
    std::vector<Finding> found = support_errors(options, engines::Spec::parse(choice.spec).name);
    if (!recommendation.custom_operator_help.empty() && std::erase_if(found, is_custom) > 0)
      choice.reasons.push_back(recommendation.custom_operator_help);
    if (!found.empty()) {
      report.dropped.push_back(
          {choice.spec,
           {std::from_range, found | std::views::take(kMostSupportErrors) | std::views::transform(&Finding::message)}});
      continue;
    }
    if (report.ranked.empty()) report.code = recommendation.python;
    report.ranked.push_back(std::move(choice));
  }
  if (report.ranked.empty()) {
    report.suggestions.emplace_back(
        "`assay lint --target ENGINE` says what each lacks; `assay optimize --target` and `assay convert --opset` may "
        "rewrite it");
    return;
  }
  report.suggestions.emplace_back(
      "run `assay advise` on that hardware, or `assay bench --engine ort:host=NAME` from here, to measure it");
}

}  // namespace assay::advise
