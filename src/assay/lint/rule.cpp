#include "assay/lint/rule.h"

#include <array>
#include <ranges>

#include "assay/io/provenance.h"
#include "assay/ir/functions.h"

namespace assay::lint {
namespace {

std::map<std::string_view, Rule>& registry() {
  static std::map<std::string_view, Rule> rules;
  return rules;
}

}  // namespace

Check::Check(const Model& loaded, const interp::Types& given)
    : file(loaded),
      model(inline_functions(loaded)),
      nodes(all_nodes(*model.graph)),
      inputs(interp::with_named_axes(*model.graph, given)),
      types(model, inputs),
      objections(io::run_checker(loaded)) {}

DType Check::dtype(const Node& node, size_t input) const {
  const Value* value = input < node.inputs().size() ? node.inputs()[input] : nullptr;
  return value != nullptr ? types.type_of(*value).dtype : DType::kUndefined;
}

Tensor Check::constant(const Node& node, size_t input) const {
  const Tensor elements = input < node.inputs().size() ? types.known(node.inputs()[input]).elements : Tensor();
  return elements.is_array() && is_numeric(elements.dtype()) ? elements : Tensor();
}

void Check::report(Finding finding) {
  if (finding.rule.empty()) finding.rule = running_;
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

void Check::run(std::string_view rule, const std::function<void(Check&)>& check) {
  running_ = rule;
  check(*this);
}

Register::Register(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) registry().emplace(rule.name, rule);
}

std::vector<const Rule*> all_rules() {
  std::vector<const Rule*> rules;
  for (const Rule& rule : registry() | std::views::values) rules.push_back(&rule);
  return rules;
}

const Rule& rule_named(std::string_view name) {
  if (const auto found = registry().find(name); found != registry().end()) return found->second;
  throw Error(
      Cause::kBadInput, text("there is no rule \"{}\"", name),
      suggest(name, {std::from_range, registry() | std::views::values | std::views::transform([](const Rule& rule) {
                                        return std::string(rule.name);
                                      })},
              "`assay lint --rules` lists them"));
}

}  // namespace assay::lint
