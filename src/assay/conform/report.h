#pragma once

#include <array>
#include <utility>

#include "assay/conform/values.h"
#include "assay/verify/report.h"

namespace assay::conform {

// Of a case; and of a cell, which has the last of these that any of its cases has.
enum class Status : uint8_t { kNotTried, kUnsupported, kRight, kOpen, kWrong, kCrashed };

inline constexpr std::array kStatusNames{"not-tried", "unsupported", "right", "open", "wrong", "crashed"};

// One operator in one type.
struct Cell {
  std::string op;
  DType type = DType::kUndefined;
  std::array<int64_t, kStatusNames.size()> cases{};  // by status
  std::string refusal;                               // the engine's first
  std::string open;                                  // why the first case that differed is no fault
  std::vector<size_t> faults;                        // among the report's

  [[nodiscard]] int64_t count(Status status) const { return cases.at(std::to_underlying(status)); }
  [[nodiscard]] Status status() const;
};

// The failures that seem to have one cause.
struct Fault {
  std::string key;                      // what they share: their operators, or their explanation
  Edge edge = Edge::kOrdinary;          // that the smallest case needs
  std::vector<std::string> attributes;  // the same
  int64_t cases = 0;
  Finding finding;  // of that case
};

struct Report {
  std::string spec_string;
  engines::Info engine;
  uint64_t seed = 0;
  std::vector<Cell> cells;
  std::vector<Fault> faults;
  std::vector<std::string> without_cases;  // ONNX's operators for which none are generated
  std::vector<Finding> notes;
  uint64_t steps = 0;  // taken through the cells, round after round
  double seconds = 0;
  Verdict verdict = Verdict::kIncomplete;

  void give_verdict(bool has_lasted);

  [[nodiscard]] int64_t count(Status status) const;  // of cells
  [[nodiscard]] int64_t cases() const;

  // Each fault's finding with the cells that show it, and then the notes.
  [[nodiscard]] std::vector<Finding> findings() const;
};

}  // namespace assay::conform
