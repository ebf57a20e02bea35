#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/base/finding.h"
#include "assay/ops/estimate.h"
#include "assay/tensor/precision.h"

namespace assay::numerics {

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

  // A fault that only many values together show.
  std::optional<Explanation> pooled;

  // The same where it is no fault: the engine's 16-bit accumulator explains it, and the loss is small.
  std::optional<Explanation> drift;

  [[nodiscard]] bool is_right() const { return !has_wrong_type && objection.empty() && outside == 0 && !pooled; }
};

// What the second look excuses is still lost. These are limits on Comparison::loss, which counts only in float32.
inline constexpr double kLossForWarning = 1e-4;
inline constexpr double kLossForError = 1e-2;

double loss_in(const Comparison& comparison, const Rounding& rounding);
inline bool loses_too_much(const Comparison& c, const Rounding& rounding) {
  return loss_in(c, rounding) > kLossForError;
}

// Whether two tensors differ by no more than `units` roundings of float32 at each value's size and the tensor's usual
// one, or by a few roundings of a narrower type. This proves nothing wrong; it spares asking the reference about a
// result that is as good as one that was judged.
bool is_close(const Tensor& got, const Tensor& judged, const Rounding& rounding, double units);

// The same for an engine's results.
bool is_close(const Tensor& got, const Tensor& judged, const Profile& profile);

// That of a value, or of the tensors in it.
Rounding rounding_of(const Estimate& value, const Profile& profile);

Comparison compare(const Estimate& expected, const Tensor& got, const Rounding& rounding);

// Lines that show a user why the comparison failed.
std::vector<std::string> evidence(const Comparison& comparison, const Estimate& expected, const Tensor& got);

// Whether the bars are as wide as the values. They then pass a real disagreement, such as there is between `got` and
// `other`, which is the closest thing to the truth.
bool is_inconclusive(const Estimate& expected, const Tensor& got, const Tensor& other);

}  // namespace assay::numerics
