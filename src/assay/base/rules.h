#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <span>
#include <string_view>

namespace assay {

// What a finding is about. Each is a row of base/rule_table.h.
enum class Rule : uint8_t {
  kNone,
#define ASSAY_RULE(identifier, ...) identifier,
#include "assay/base/rule_table.h"
#undef ASSAY_RULE
};

struct RuleInfo {
  // The commands under which the docs list it.
  enum class Family : uint8_t { kVerify, kDiff, kRewrite, kBench, kQuantize, kServe, kExport, kLint };

  // A finding that leaves a gap says that something was not judged, so the verdict cannot be "ok".
  enum class CoverageEffect : uint8_t { kNone, kLeavesGap };

  Rule rule = Rule::kNone;
  std::string_view name;
  Family family = Family::kVerify;
  CoverageEffect effect = CoverageEffect::kNone;
  std::string_view severity;  // in words, since it may depend on the case
  std::string_view summary;   // in Markdown
  std::string_view explanation;
};

std::span<const RuleInfo> all_rules();
const RuleInfo& info_of(Rule rule);
std::optional<Rule> rule_named(std::string_view name);

inline std::string_view name_of(Rule rule) { return info_of(rule).name; }
inline bool leaves_gap(Rule rule) { return info_of(rule).effect == RuleInfo::CoverageEffect::kLeavesGap; }

}  // namespace assay

template <>
struct std::formatter<assay::Rule> : std::formatter<std::string_view> {
  std::format_context::iterator format(assay::Rule rule, std::format_context& context) const;
};
