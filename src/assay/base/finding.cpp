#include "assay/base/finding.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "assay/base/text.h"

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

void rank_and_merge(std::vector<Finding>& findings) {
  std::ranges::stable_sort(findings, std::greater{},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.impact); });
  std::vector<Finding> merged;
  std::map<std::tuple<Rule, Severity, std::string>, size_t> leaders;
  std::map<size_t, std::vector<std::string>> repeats;
  std::set<std::pair<size_t, std::string>> listed;
  for (Finding& finding : findings) {
    const auto [place, is_first] = leaders.try_emplace({finding.rule, finding.severity, finding.cause}, merged.size());
    if (is_first || finding.cause.empty()) {
      for (const std::string& node : finding.nodes) listed.emplace(merged.size(), node);
      merged.push_back(std::move(finding));
      continue;
    }
    Finding& leader = merged[place->second];
    for (const std::string& node : finding.nodes) {
      if (listed.emplace(place->second, node).second) leader.nodes.push_back(node);
    }
    leader.sources.append_range(finding.sources);
    repeats[place->second].push_back(join(finding.nodes, " -> "));
  }
  for (const auto& [index, places] : repeats) {
    merged[index].message += text(", and likewise at {}", counted(std::ssize(places), "more place"));
    merged[index].details.push_back("the same at " + abridge(places));
  }
  findings = std::move(merged);
}

bool has_errors(std::span<const Finding> findings) {
  return std::ranges::contains(findings, Severity::kError, &Finding::severity);
}

}  // namespace assay
