#include "assay/base/finding.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

namespace assay {

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"note", "warning", "error"};
  return kNames.at(std::to_underlying(severity));
}

void remove_repeats(std::vector<Finding>& findings) {
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(findings, [&](const Finding& finding) { return !seen.emplace(finding.rule, finding.message).second; });
}

bool has_errors(std::span<const Finding> findings) {
  return std::ranges::contains(findings, Severity::kError, &Finding::severity);
}

}  // namespace assay
