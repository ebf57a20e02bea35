#pragma once

#include <optional>

#include "assay/base/finding.h"
#include "assay/ops/estimate.h"

// Tests of a tensor whose errors are those of 8-bit arithmetic. They are large, and alike within a channel.
namespace assay::numerics {

// The step of floats that were 8-bit integers, if they have so few values and those lie evenly.
std::optional<double> step_of(const Tensor& tensor);

// The root mean square of the errors, over that which the variance of `expected` gives.
double noise_ratio(const Estimate& expected, const Tensor& got);

// Looks for too much error in one channel, in one row or column, and in the whole tensor.
std::optional<Explanation> beyond_noise(const Estimate& expected, const Tensor& got);

// In the whole tensor, that ratio may be this large.
inline constexpr double kLargestNoiseRatio = 3;

}  // namespace assay::numerics
