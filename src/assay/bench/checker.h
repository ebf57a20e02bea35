#pragma once

#include "assay/bench/row.h"

namespace assay::bench {

// Has `assay verify` judge rows, on the inputs that they were timed on.
class Checker {
 public:
  explicit Checker(const engines::TimeLimits& limits) : limits_(limits) {}

  // Whether a row with the same engine and precision has been judged, whose outputs were the same bit for bit.
  [[nodiscard]] bool knows(const Row& row) const { return twin_of(row) != nullptr; }

  void check(Row& row);

 private:
  [[nodiscard]] const Row* twin_of(const Row& row) const;

  engines::TimeLimits limits_;
  std::vector<Row> judged_;  // with only the findings of that
};

}  // namespace assay::bench
