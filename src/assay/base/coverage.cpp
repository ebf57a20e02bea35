#include "assay/base/coverage.h"

#include <algorithm>
#include <utility>

namespace assay {

Coverage::Entry& Coverage::entry_for(Subject subject, const std::string& name, State first, const Reason& reason) {
  Page& page = pages_.at(std::to_underlying(subject));
  const auto [place, is_new] = page.places.try_emplace(name, page.entries.size());
  if (is_new) page.entries.push_back({name, first, reason});
  return page.entries[place->second];
}

void Coverage::record(Subject subject, const std::string& name, State state, Reason reason) {
  Entry& entry = entry_for(subject, name, state, reason);
  if (state <= entry.state) return;
  entry.state = state;
  entry.reason = std::move(reason);
}

void Coverage::exempt(const std::string& node, std::string reason) {
  entry_for(Subject::kNode, node, State::kExempt, {}) = {node, State::kExempt, {std::move(reason)}};
}

void Coverage::enter(const Finding& finding) {
  const bool is_error = finding.severity == Severity::kError;
  if (!is_error && !leaves_gap(finding.rule)) return;
  const Subject subject = finding.nodes.empty() ? Subject::kOutput : Subject::kNode;
  bool is_entered = false;
  for (const std::string& name : finding.nodes.empty() ? std::span(&finding.tensor, 1) : std::span(finding.nodes)) {
    const Entry* known = find(subject, name);
    if (known == nullptr || !(is_error || known->is_gap())) continue;
    Entry& entry = entry_for(subject, name, known->state, {});
    entry.has_error |= is_error;
    entry.is_accepted |= finding.is_accepted;
    is_entered = true;
  }
  if (is_entered) return;
  pages_.at(std::to_underlying(Subject::kRun))
      .entries.push_back({std::string(name_of(finding.rule)),
                          is_error ? State::kWrong : State::kNotJudged,
                          {finding.message},
                          is_error,
                          finding.is_accepted});
}

const Coverage::Entry* Coverage::find(Subject subject, const std::string& name) const {
  const Page& page = pages_.at(std::to_underlying(subject));
  const auto place = page.places.find(name);
  return place != page.places.end() ? &page.entries[place->second] : nullptr;
}

const std::vector<Coverage::Entry>& Coverage::entries(Subject subject) const {
  return pages_.at(std::to_underlying(subject)).entries;
}

int64_t Coverage::count_gaps(Subject subject) const { return std::ranges::count_if(entries(subject), &Entry::is_gap); }

bool Coverage::has_gap(bool counts_accepted) const {
  const auto counts = [&](const Entry& entry) { return entry.is_gap() && (counts_accepted || !entry.is_accepted); };
  return std::ranges::any_of(std::array{Subject::kNode, Subject::kOutput, Subject::kRun},
                             [&](Subject subject) { return std::ranges::any_of(entries(subject), counts); });
}

Verdict Coverage::verdict() const {
  const auto has_error = [](const Page& page) { return std::ranges::any_of(page.entries, &Entry::has_error); };
  if (std::ranges::any_of(pages_, has_error)) return Verdict::kWrong;
  return has_gap(true) ? Verdict::kIncomplete : Verdict::kOk;
}

bool Coverage::is_excused() const { return verdict() == Verdict::kIncomplete && !has_gap(false); }

}  // namespace assay
