#pragma once

#include <string>
#include <vector>

#include "assay/ops/estimate.h"
#include "assay/tensor/precision.h"

namespace assay::verify {

// How an engine's tensor stands against the reference's.
struct Comparison {
  // With either of these, nothing else is set.
  bool has_wrong_type = false;  // or shape
  std::string objection;        // to one of several right results

  int64_t item = 0;  // of a sequence, the tensor that the rest is about

  int64_t outside = 0;    // values outside their bars
  int64_t excused = 0;    // those that only the second look brought inside
  int64_t overflows = 0;  // values that left the type's range, as the reference says they may

  // The value that is furthest out, in standard deviations. If any is outside, it is one of those.
  int64_t worst = 0;
  double worst_score = 0;
  double worst_deviation = 0;  // its σ

  // The largest error among the excused values, relative to the tensor's root mean square.
  double loss = 0;

  [[nodiscard]] bool is_right() const { return !has_wrong_type && objection.empty() && outside == 0; }
};

Comparison compare(const Estimate& expected, const Tensor& got, const Rounding& rounding);

// Lines that show a user why the comparison failed.
std::vector<std::string> evidence(const Comparison& comparison, const Estimate& expected, const Tensor& got);

// Whether the bars are as wide as the values. They then pass a real disagreement, such as there is between `got` and
// `other`, which is the closest thing to the truth.
bool is_blind(const Estimate& expected, const Tensor& got, const Tensor& other);

}  // namespace assay::verify
