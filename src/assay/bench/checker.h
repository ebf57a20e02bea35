#pragma once

#include "assay/bench/row.h"

namespace assay::bench {

// Runs `assay verify` on rows, with the inputs that they were timed on.
class Checker {
 public:
  explicit Checker(const engines::TimeLimits& limits) : limits_(limits) {}

  // Whether check() can reuse a verdict: that of a row with the same spec, or with the same engine, device and
  // precision and bit-identical outputs.
  [[nodiscard]] bool has_verdict_for(const Row& row) const { return verified_equivalent(row) != nullptr; }

  void check(Row& row);

 private:
  [[nodiscard]] const Row* verified_equivalent(const Row& row) const;

  engines::TimeLimits limits_;
  std::vector<Row> judged_;  // each with only the findings of its verification
};

}  // namespace assay::bench
