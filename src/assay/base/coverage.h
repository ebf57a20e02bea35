#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "assay/base/finding.h"
#include "assay/base/verdict.h"

namespace assay {

// The ledger of what has been shown about each node, fusion and output. The verdict follows from it alone.
class Coverage {
 public:
  // kRun is for what concerns no one part of the model, such as an engine that did not start.
  enum class Subject : uint8_t { kNode, kFusion, kOutput, kRun };

  // Of several samples the later state in this list counts, so a vacuous one gives way to any real evidence.
  enum class State : uint8_t {
    kVacuous,  // The comparison could not have failed.
    kRight,
    kExempt,  // It says nothing about the engine, and the user has been told why.
    kWrong,
    kNotJudged,
  };

  struct Reason {
    std::string text;
    std::string help;  // empty for the usual one
  };

  struct Entry {
    std::string name;
    State state = State::kVacuous;
    Reason reason;             // unless it is right or wrong
    bool has_error = false;    // An error that the user has not accepted names it.
    bool is_accepted = false;  // The user has accepted that it was not judged.

    [[nodiscard]] bool is_gap() const { return state == State::kVacuous || state == State::kNotJudged; }
  };

  void record(Subject subject, const std::string& name, State state, Reason reason = {});

  // Whatever was recorded of the node before no longer counts.
  void exempt(const std::string& node, std::string reason);

  // Enters what a finding means for the verdict, once it is known whether the user has accepted it.
  void enter(const Finding& finding);

  // Null if nothing was recorded.
  [[nodiscard]] const Entry* find(Subject subject, const std::string& name) const;

  // In the order in which they were first recorded.
  [[nodiscard]] const std::vector<Entry>& entries(Subject subject) const;
  [[nodiscard]] int64_t count_gaps(Subject subject) const;

  // A gap in a fusion does not count, since each output is also judged with all fusions in place.
  [[nodiscard]] Verdict verdict() const;

  // Whether the verdict is "incomplete" only for gaps that the user has accepted.
  [[nodiscard]] bool is_excused() const;

 private:
  struct Page {
    std::vector<Entry> entries;
    std::unordered_map<std::string, size_t> places;
  };

  Entry& entry_for(Subject subject, const std::string& name, State first, const Reason& reason);
  [[nodiscard]] bool has_gap(bool counts_accepted) const;

  std::array<Page, 4> pages_;
};

}  // namespace assay
