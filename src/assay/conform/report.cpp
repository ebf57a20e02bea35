#include "assay/conform/report.h"

#include <algorithm>
#include <ranges>

namespace assay::conform {

Status Cell::status() const {
  size_t last = cases.size() - 1;
  while (last > 0 && cases.at(last) == 0) --last;
  return static_cast<Status>(last);
}

void Report::give_verdict(bool engine_survived, bool are_cases_a_models) {
  const bool has_judged = std::ranges::any_of(cells, [](const Cell& cell) { return cell.status() >= Status::kRight; });
  verdict = engine_survived && has_judged && steps >= cells.size() ? Verdict::kOk : Verdict::kIncomplete;
  if (are_cases_a_models) {
    Finding refused{.rule = Rule::kModelRefused,
                    .severity = Severity::kWarning,
                    .message = "the engine refuses some of the model's nodes"};
    for (const Cell& cell : cells) {
      if (cell.count(Status::kUnsupported) > 0)
        refused.details.push_back(text("{} in {}: {}", cell.op, cell.type, cell.refusal));
    }
    if (!refused.details.empty() || !without_cases.empty() || count(Status::kNotTried) > 0)
      verdict = Verdict::kIncomplete;
    if (!refused.details.empty()) notes.push_back(std::move(refused));
  }
  if (!faults.empty() || has_errors(notes)) verdict = Verdict::kWrong;
}

int64_t Report::count(Status status) const { return std::ranges::count(cells, status, &Cell::status); }

int64_t Report::cases() const {
  int64_t total = 0;
  for (const Cell& cell : cells) total += std::ranges::fold_left(cell.cases | std::views::drop(1), 0, std::plus{});
  return total;
}

std::vector<Finding> Report::findings() const {
  std::vector<Finding> all;
  for (const Fault& fault : faults) {
    std::vector<std::string> places;
    const Cell* last = nullptr;
    for (const Cell& cell : cells) {
      if (!std::ranges::contains(cell.faults, all.size())) continue;
      if (last == nullptr || last->op != cell.op) places.push_back(cell.op);
      places.back() += text(" {}", cell.type);
      last = &cell;
    }
    all.push_back(fault.finding);
    all.back().details.push_back(text("{} in all: {}", counted(fault.cases, "case"), abridge(places)));
  }
  all.append_range(notes);
  return all;
}

}  // namespace assay::conform
