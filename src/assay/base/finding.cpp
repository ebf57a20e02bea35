#include "assay/base/finding.h"

#include <algorithm>
#include <array>
#include <set>
#include <tuple>
#include <utility>

namespace assay {

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"note", "warning", "error"};
  return kNames.at(std::to_underlying(severity));
}

void remove_repeats(std::vector<Finding>& findings) {
  // A message may abridge a list of nodes, so it does not tell findings apart by itself.
  std::set<std::tuple<Rule, Severity, std::string, std::string, std::vector<std::string>>> seen;
  std::erase_if(findings, [&](const Finding& finding) {
    return !seen.emplace(finding.rule, finding.severity, finding.message, finding.tensor, finding.nodes).second;
  });
}

bool has_errors(std::span<const Finding> findings) {
  return std::ranges::contains(findings, Severity::kError, &Finding::severity);
}

}  // namespace assay
