#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "assay/inputs/options.h"

namespace assay::quantize {

using inputs::Range;

enum class Method : uint8_t { kMinMax, kPercentile, kEntropy, kMse };
inline constexpr std::array kMethods{"minmax", "percentile", "entropy", "mse"};

// Counts values by the first 16 bits of their float32. So it needs no range beforehand, a bin is under 1% of its
// values wide, and the order of the samples does not matter.
class Histogram {
 public:
  // The range of all values, including those that sampling skipped. It always contains 0.
  Range ends;
  double drift = 0;  // by what share the second half of the samples moved its range

  void add(std::span<const float> values);
  void add(uint16_t bin, uint64_t count);
  void widen(double value);

  [[nodiscard]] bool is_finite() const { return std::isfinite(ends.low) && std::isfinite(ends.high); }
  [[nodiscard]] std::map<uint16_t, uint64_t> counts() const;

  // The range that the 256 levels should cover. A symmetric range gives half of them to each sign.
  [[nodiscard]] Range range(Method method, bool is_symmetric, double percentile = 99.99) const;

 private:
  std::vector<std::vector<uint64_t>> rows_{512};  // by sign and exponent; empty until one occurs
};

}  // namespace assay::quantize
