#pragma once

#include <set>
#include <tuple>

#include "assay/base/coverage.h"
#include "assay/base/files.h"
#include "assay/base/text.h"
#include "assay/io/accepted.h"

namespace assay::diff {

// The findings on all samples so far. Only an error that the user has not accepted may end the search, so that an
// accepted one hides no other.
class Collector {
 public:
  Collector(const io::Accepted& accepted, Path folder) : reproducers(std::move(folder)), accepted_(accepted) {}

  // Null if an earlier sample gave the same finding.
  Finding* add(Finding finding) {
    has_unaccepted_error_ |= finding.severity == Severity::kError && !accepted_.covers(finding);
    if (finding.severity == Severity::kError) ++errors_seen_;
    if (counts_only_errors && finding.severity != Severity::kError) return nullptr;
    if (!why_made_up.empty()) finding.details.push_back("found on values of assay's own, since " + why_made_up);
    const bool is_new = seen_.emplace(finding.rule, finding.tensor, finding.nodes).second;
    return is_new ? &findings.emplace_back(std::move(finding)) : nullptr;
  }

  // An empty name stands for all outputs.
  void add_unjudged(const std::string& output, const std::string& reason) {
    if (counts_only_errors) return;
    coverage.record(Coverage::Subject::kOutput, output, Coverage::State::kNotJudged, {reason});
    add({.rule = Rule::kOutputNotJudged,
         .severity = Severity::kWarning,
         .tensor = output,
         .message = output.empty() ? "the outputs could not be compared"
                                   : text("the output \"{}\" could not be compared", output),
         .details = {reason},
         .help = "`assay run` gives each model's outputs on a real engine, and `assay compare` their distance"});
  }

  [[nodiscard]] bool has_unaccepted_error() const { return has_unaccepted_error_; }
  // With the accepted ones, and with repeats.
  [[nodiscard]] size_t errors_seen() const { return errors_seen_; }

  std::string why_made_up;          // set while nodes are compared on values of assay's own
  bool counts_only_errors = false;  // The values are extreme, so it is no gap if rounding hides the result.
  Coverage coverage;
  std::vector<Finding> findings;
  Path reproducers;  // empty for none
  TakenNames taken_folders;

 private:
  const io::Accepted& accepted_;
  std::set<std::tuple<Rule, std::string, std::vector<std::string>>> seen_;
  bool has_unaccepted_error_ = false;
  size_t errors_seen_ = 0;
};

}  // namespace assay::diff
