#pragma once

#include <span>

namespace assay {

// The limits of a float format, as FloatFormat::round() needs them.
struct RoundingLimits {
  double least, most;    // the smallest normal number, and the largest finite one
  double lift;           // 2 to the number of mantissa bits that float64 has more
  double flushed_below;  // 0 if subnormal numbers stay
};

// Rounds to the nearest, with the widest vectors that the processor has. `out` may be `values`.
void round_to_nearest(std::span<const double> values, double* out, const RoundingLimits& limits);

}  // namespace assay
