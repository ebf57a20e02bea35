#include "assay/lint/rule.h"

#include <array>
#include <ranges>

#include "assay/io/provenance.h"
#include "assay/ir/functions.h"

namespace assay::lint {
namespace {

std::map<std::string_view, Checker>& registry() {
  static std::map<std::string_view, Checker> rules;
  return rules;
}

}  // namespace

Check::Check(const Model& loaded, const interp::Types& given)
    : file(loaded),
      model(inline_functions(loaded)),
      nodes(all_nodes(*model.graph)),
      inputs(interp::with_named_axes(*model.graph, given)),
      types(model, inputs),
      checker_errors(io::run_checker(loaded)) {}

DType Check::dtype(const Node& node, size_t input) const {
  const Value* value = input < node.inputs().size() ? node.inputs()[input] : nullptr;
  return value != nullptr ? types.type_of(*value).dtype : DType::kUndefined;
}

Tensor Check::constant(const Node& node, size_t input) const {
  const Tensor elements = input < node.inputs().size() ? types.known(node.inputs()[input]).elements : Tensor();
  return elements.is_array() && is_numeric(elements.dtype()) ? elements : Tensor();
}

void Check::report(Finding finding) {
  if (finding.rule == Rule::kNone) finding.rule = running_;
  findings_.push_back(std::move(finding));
}

void Check::report(const Node& node, Severity severity, const std::string& problem, const std::string& help,
                   std::vector<std::string> details) {
  const auto [entry, is_new] = by_problem_.emplace(text("{} {} {}", running_, node.op_type, problem), findings_.size());
  if (is_new) {
    report({.severity = severity,
            .details = std::move(details),
            .help = help,
            .sources = io::sources_of(std::array{&node})});
  }
  Finding& finding = findings_[entry->second];
  finding.nodes.push_back(node.label);
  finding.message = text("{} ({}): {}", abridge(finding.nodes, 2), node.op_name(), problem);
}

void Check::run(Rule rule, const std::function<void(Check&)>& check) {
  running_ = rule;
  check(*this);
}

bool Check::has_conflicts() const {
  return std::ranges::contains(findings_, Rule::kTypeConflict, &Finding::rule) ||
         std::ranges::contains(findings_, Rule::kShapeConflict, &Finding::rule);
}

Register::Register(std::initializer_list<Checker> checkers) {
  for (const Checker& checker : checkers) registry().emplace(name_of(checker.rule), checker);
}

std::vector<Checker> all_checkers() { return {std::from_range, registry() | std::views::values}; }

std::vector<Rule> own_rules() {
  std::vector<Rule> rules;
  for (const RuleInfo& info : all_rules()) {
    if (info.family == RuleInfo::Family::kLint) rules.push_back(info.rule);
  }
  std::ranges::sort(rules, {}, [](Rule rule) { return name_of(rule); });
  return rules;
}

Rule own_rule_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Rule rule : own_rules()) {
    if (names.emplace_back(name_of(rule)) == name) return rule;
  }
  throw Error(Cause::kBadInput, text("there is no rule \"{}\"", name),
              suggest(name, names, "`assay lint --rules` lists them"));
}

bool is_fixable(Rule rule) {
  const auto found = registry().find(name_of(rule));
  return found != registry().end() && found->second.fix != nullptr;
}

}  // namespace assay::lint
