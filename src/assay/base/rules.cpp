#include "assay/base/rules.h"

#include <algorithm>
#include <array>
#include <utility>

namespace assay {
namespace {

constexpr auto kRuleTable = std::to_array<RuleInfo>({
    {},
#define ASSAY_RULE(identifier, name, family, effect, ...) \
  {Rule::identifier, name, RuleInfo::Family::family, RuleInfo::CoverageEffect::effect, __VA_ARGS__},
#include "assay/base/rule_table.h"
#undef ASSAY_RULE
});

}  // namespace

std::span<const RuleInfo> all_rules() { return std::span(kRuleTable).subspan(1); }

const RuleInfo& info_of(Rule rule) { return kRuleTable.at(std::to_underlying(rule)); }

std::optional<Rule> rule_named(std::string_view name) {
  const auto* found = std::ranges::find(kRuleTable, name, &RuleInfo::name);
  return found != kRuleTable.end() ? std::optional(found->rule) : std::nullopt;
}

}  // namespace assay

std::format_context::iterator std::formatter<assay::Rule>::format(assay::Rule rule,
                                                                  std::format_context& context) const {
  return std::formatter<std::string_view>::format(assay::name_of(rule), context);
}
