#pragma once

#include <optional>
#include <vector>

#include "assay/base/finding.h"
#include "assay/ops/estimate.h"

// Hypotheses that need nothing but the right values and the wrong ones.
namespace assay::numerics {

// Two numeric tensors of one shape.
struct Errors {
  Errors(const Estimate& expected, const Tensor& result);

  // Whether a candidate for the engine's value at `index` is as close to it as rounding allows.
  [[nodiscard]] bool explains(double candidate, int64_t index, double slack = 1) const;

  Dims dims;
  DType dtype;
  std::vector<double> right, got, deviation;
  std::vector<int64_t> wrong;  // the indices

  // Those in which a fault is thought to act: all, or one channel's.
  std::vector<int64_t> region;
};

using Guess = std::optional<Explanation>;

// Narrows the region.
Guess one_channel(Errors& errors);
Guess only_borders(const Errors& errors);

Guess not_finite(const Errors& errors);
Guess saturated(const Errors& errors);
Guess gain_or_offset(const Errors& errors);

// `steps` is the distance between neighbouring results at each place; if it is empty, that is worked out.
Guess truncated(const Errors& errors, const std::vector<double>& steps);

Explanation through_a_float(DType dtype);

// These two take tensors whose shapes may differ.
Guess transposed(const Estimate& expected, const Tensor& got);
Guess narrowed_integers(const Tensor& right, const Tensor& got, double largest_input);

}  // namespace assay::numerics
