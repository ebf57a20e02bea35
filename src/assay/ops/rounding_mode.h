#pragma once

#include <cstdint>

#include "assay/base/random.h"
#include "assay/ops/estimate.h"
#include "assay/tensor/precision.h"

namespace assay {
class Node;
}

namespace assay::ops {

// What the reference does about an engine's rounding while it runs.
struct RoundingMode {
  enum class Kind : uint8_t {
    kValues,   // nothing: float64 throughout
    kBars,     // each result carries the variance of its error
    kNoise,    // each result gets a random error of kAmplitude standard deviations
    kImitate,  // each result is rounded as the engine would store it
  };

  // Noise at half the bar, scaled back afterwards, also flips the decisions that a correct engine might.
  static constexpr double kAmplitude = kBar / 2;

  Kind kind = Kind::kValues;
  const Profile* profile = nullptr;  // unless kValues
  Random* random = nullptr;          // for kNoise

  bool in_integers = false;    // The node is part of an integer kernel: see Profile::has_integer_kernels.
  double share_of_terms = 1;   // as in a Rounding
  double slack_of_sum = 0;     // The steps by which the node's requantiser may miss, beyond Profile::step_slack.
  Summation summation;         // for kImitate
  bool casts_exactly = false;  // A Cast to a narrower float of 16 bits or more keeps all digits.

  [[nodiscard]] bool computes_variance() const { return kind == Kind::kBars || kind == Kind::kNoise; }
  [[nodiscard]] Rounding rounding(DType dtype, const Node& node) const;

  // A float32 weight or input as an engine of narrower storage has it: rounded, or with that rounding as its variance.
  [[nodiscard]] Estimate admit(Estimate x) const;

  // A float16 input as the engine reads it: flushed, or with no infinity and perhaps no NaN, if its profile says so.
  [[nodiscard]] Estimate as_read(Estimate x) const;

  // Prepares a result for the next step: unchanged for kBars, and else without its variance, after adding noise or
  // rounding as `kind` says.
  [[nodiscard]] Estimate settle(Estimate result) const;
};

}  // namespace assay::ops
