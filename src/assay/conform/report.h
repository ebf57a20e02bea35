#pragma once

#include <array>
#include <utility>

#include "assay/conform/values.h"
#include "assay/verify/report.h"

namespace assay::conform {

// The status of a case. A cell's status is the highest of its cases', in this order.
enum class Status : uint8_t { kNotTried, kUnsupported, kRight, kOpen, kWrong, kCrashed };

inline constexpr std::array kStatusNames{"not-tried", "unsupported", "right", "open", "wrong", "crashed"};

// One operator in one type.
struct Cell {
  std::string op;
  DType type = DType::kUndefined;
  std::array<int64_t, kStatusNames.size()> cases{};  // by status
  std::string refusal;                               // the message of the engine's first refusal
  std::string open;                                  // why the first case that differed is no fault
  std::vector<size_t> faults;                        // indices into Report::faults

  [[nodiscard]] int64_t count(Status status) const { return cases.at(std::to_underlying(status)); }
  [[nodiscard]] Status status() const;
};

// The failures that seem to have one cause.
struct Fault {
  std::string key;                      // what they share: their operators, or their explanation
  EdgeCase edge = EdgeCase::kOrdinary;  // the edge case that the shrunk case needs
  std::vector<std::string> attributes;  // the attributes that it needs
  int64_t cases = 0;
  Finding finding;  // of the shrunk case
};

struct Report {
  std::string spec_string;
  engines::Info engine;
  uint64_t seed = 0;
  std::vector<Cell> cells;
  std::vector<Fault> faults;
  std::vector<std::string> without_cases;  // ONNX's operators for which none are generated
  std::vector<Finding> notes;
  uint64_t steps = 0;  // cells visited, summed over all rounds
  double seconds = 0;
  Verdict verdict = Verdict::kIncomplete;

  // A model's own nodes must all run. Of the generated cases an engine may lack some.
  void give_verdict(bool engine_survived, bool are_cases_a_models);

  [[nodiscard]] int64_t count(Status status) const;  // of cells
  [[nodiscard]] int64_t cases() const;

  // Each fault's finding with the cells that show it, and then the notes.
  [[nodiscard]] std::vector<Finding> findings() const;
};

}  // namespace assay::conform
