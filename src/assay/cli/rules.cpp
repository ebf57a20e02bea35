#include "assay/cli/rules.h"

#include "assay/cli/terminal.h"
#include "assay/lint/rule.h"

namespace assay::cli {
namespace {

// The table's texts link to pages of the docs, as in "[trusted](engines.md)". Only the link's words are kept.
std::string without_links(std::string_view markdown) {
  std::string plain(markdown);
  for (size_t middle = plain.find("]("); middle != std::string::npos; middle = plain.find("](")) {
    plain.erase(middle, plain.find(')', middle) + 1 - middle);
    plain.erase(plain.rfind('[', middle - 1), 1);
  }
  return plain;
}

Datum rule_record(Rule rule) {
  const RuleInfo& info = info_of(rule);
  return record("Rule", "A kind of finding.",
                {{"name", info.name, "As in a finding's `rule`"},
                 {"severity", info.severity, "In words, since it may depend on the case"},
                 {"summary", without_links(info.summary), "What it finds"},
                 {"explanation", without_links(info.explanation), "More on that, or empty"},
                 {"fixable", lint::is_fixable(rule), "Whether `lint --fix` repairs it"}});
}

}  // namespace

Datum rules_report(std::span<const Rule> rules) {
  return record("RulesReport", "What `--rules` and `--explain` print.",
                {{"rules", list_of(rules, rule_record), "The rules of `lint`, or the one that is explained"}});
}

void list_lint_rules(const Output& output) {
  const std::vector<Rule> rules = lint::own_rules();
  output.show(rules_report(rules).json(), [&] {
    Terminal out(stdout);
    for (const Rule rule : rules) {
      out.put(text("{:22}", rule), Style::kBold);
      out.line(without_links(info_of(rule).summary) + (lint::is_fixable(rule) ? " (--fix)" : ""));
    }
  });
}

void explain_rule(const std::string& name, const Output& output) {
  const Rule rule = rule_named(name).value_or(Rule::kNone);
  if (rule == Rule::kNone) {
    std::vector<std::string> names;
    for (const RuleInfo& info : all_rules()) names.emplace_back(info.name);
    throw Error(Cause::kBadInput, text("there is no rule \"{}\"", name),
                suggest(name, names, "a finding names its rule in brackets, as in error[wrong-node]"));
  }
  output.show(rules_report({&rule, 1}).json(), [&] {
    const RuleInfo& info = info_of(rule);
    Terminal out(stdout);
    out.put(info.name, Style::kBold).line(text("  {}", info.severity)).line();
    out.paragraph(without_links(info.summary));
    if (!info.explanation.empty()) out.line().paragraph(without_links(info.explanation));
    if (leaves_gap(rule))
      out.line().line("It leaves the work unfinished, so the verdict cannot be better than incomplete.");
    if (lint::is_fixable(rule)) out.line().line("`assay lint --fix` repairs it.");
  });
}

}  // namespace assay::cli
