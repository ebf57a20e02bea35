#pragma once

#include <array>

namespace assay::kernels {

// erf and its slope at each multiple of 1/kSteps up to kEnd, beyond which erf is 1 in float64.
struct ErfTable {
  static constexpr int kSteps = 128;
  static constexpr int kEnd = 6;

  std::array<double, kEnd * kSteps + 1> value;
  std::array<double, kEnd * kSteps + 1> slope;
};

const ErfTable& erf_table();

}  // namespace assay::kernels
