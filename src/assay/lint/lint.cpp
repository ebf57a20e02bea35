#include "assay/lint/lint.h"

#include <algorithm>
#include <set>

#include "assay/inputs/options.h"
#include "assay/io/model_file.h"
#include "assay/io/outputs.h"
#include "assay/ir/order.h"
#include "assay/lint/rule.h"

namespace assay::lint {
namespace {

std::set<Rule> rules_in(const std::vector<std::string>& lists) {
  std::set<Rule> rules;
  for (const std::string& name : lists.empty() ? lists : split(join(lists, ","), ','))
    rules.insert(own_rule_named(trim(name)));
  return rules;
}

class Linter {
 public:
  explicit Linter(const Options& options)
      : options_(options),
        accepted_(options.accepted),
        selected_(rules_in(options.selected)),
        ignored_(rules_in(options.ignored)) {
    if (!options.output.empty() && !options.fixes) bad_input("-o is where --fix writes, so give that too");
  }

  Report report() {
    for (const std::string& spec_string : options_.targets) {
      try {
        report_.targets.push_back(Target::find(spec_string));
      } catch (const engines::EngineFailure& failure) {
        report_.findings.push_back(failure.finding());
        report_.is_complete = false;
      }
    }
    if (options_.model.empty()) return report_;
    std::vector<Finding> findings = read();
    if (model_) {
      Model& model = *model_;
      if (!options_.output.empty()) io::claim_onnx(options_.output, {}, io::has_external_data(model));
      findings.append_range(check(model));
      std::erase_if(findings, [&](const Finding& finding) { return !is_wanted(finding.rule); });
      if (options_.fixes) fix(model, findings);
    }
    accepted_.apply(findings);
    findings.append_range(accepted_.finish());
    std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
    for (const Rule rule : own_rules()) {
      if (is_fixable(rule) && std::ranges::contains(findings, rule, &Finding::rule))
        report_.fixable.emplace_back(name_of(rule));
    }
    report_.findings.append_range(findings);
    return report_;
  }

 private:
  [[nodiscard]] bool is_wanted(Rule rule) const {
    return (selected_.empty() || selected_.contains(rule)) && !ignored_.contains(rule);
  }

  // A failure to read the model is reported whichever rules are selected.
  std::vector<Finding> read() {
    std::ignore = Bytes::map(options_.model);  // A path that leads to no file is a bad call.
    std::vector<Finding> findings;
    try {
      Model model = io::load_model(options_.model, &absences_);
      findings = put_in_order(model);
      model_ = std::move(model);
    } catch (const Error& error) {
      if (error.cause() != Cause::kBadInput && error.cause() != Cause::kInvalidModel) throw;
      return {finding_of(error.cause() == Cause::kBadInput ? Rule::kNotAModel : Rule::kBrokenGraph, error)};
    }
    for (Finding& finding : findings) finding.severity = Severity::kError;
    for (const auto& [location, error] : absences_) {
      findings.push_back(finding_of(Rule::kMissingData, error.within(options_.model.string())));
      findings.back().tensor = location;
    }
    return findings;
  }

  std::vector<Finding> check(const Model& model) {
    Check c(model, inputs::apply_shapes(*model.graph, options_.shapes));
    report_.nodes = std::ssize(c.nodes);
    report_.opset = c.opset();
    for (const bool last : {false, true}) {
      for (const Checker& checker : all_checkers()) {
        // The last rules look at what the others have found, whether that is shown or not.
        if (checker.check != nullptr && checker.runs_last == last) c.run(checker.rule, checker.check);
      }
    }
    // An engine would refuse an invalid model for that, and say nothing of its operators.
    const bool is_invalid =
        c.has_conflicts() || std::ranges::contains(c.findings(), Rule::kInvalidNode, &Finding::rule);
    for (Target& target : report_.targets) {
      if (!absences_.empty() || is_invalid) target.engine.reset();
      check_target(c, target);
    }
    return c.findings();
  }

  void fix(Model& model, std::vector<Finding>& findings) {
    if (!absences_.empty()) throw absences_.begin()->second.within(options_.model.string() + " cannot be repaired");
    const bool has_data_file = io::has_external_data(model);
    bool is_changed = false;
    // The rules run in order of name, so dead nodes are removed before the weights that only they read.
    for (const Checker& checker : all_checkers()) {
      if (checker.fix == nullptr || !std::ranges::contains(findings, checker.rule, &Finding::rule)) continue;
      checker.fix(model);
      is_changed = true;
    }
    if (!is_changed && options_.output.empty()) return;
    model.file.clear();
    std::vector<Finding> left = check(model);
    std::erase_if(left, [&](const Finding& finding) { return !is_wanted(finding.rule); });
    std::ranges::copy_if(findings, std::back_inserter(report_.fixed), [&](const Finding& old) {
      const auto is_same = [&](const Finding& now) { return now.rule == old.rule && now.tensor == old.tensor; };
      return is_fixable(old.rule) && std::ranges::none_of(left, is_same);
    });
    findings = std::move(left);
    report_.written = options_.output.empty() ? options_.model : options_.output;
    if (options_.output.empty()) return io::save_in_place(model, options_.model);
    io::save_model(model, options_.output, has_data_file);
  }

  const Options& options_;
  io::Accepted accepted_;
  std::set<Rule> selected_, ignored_;
  io::Absences absences_;
  std::optional<Model> model_;
  Report report_{.model = options_.model};
};

}  // namespace

Report lint(const Options& options) { return Linter(options).report(); }

}  // namespace assay::lint
