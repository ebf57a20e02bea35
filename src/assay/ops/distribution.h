#pragma once

#include <functional>
#include <span>
#include <string>

#include "assay/tensor/tensor.h"

// Statistical tests of random draws. Each says what is wrong with them, or nothing. A correct engine fails one about
// once in 10¹² times, as it does an error bar.
namespace assay::ops {

// Tests draws against the cumulative distribution `share_below`, allowing for rounding with the unit roundoff `unit`.
std::string object_to_draws(const Tensor& draws, const std::function<double(double)>& share_below, double unit);

// Tests Bernoulli trials, each of which succeeds (1) or fails (0) with its own probability.
std::string object_to_trials(std::span<const double> outcomes, const std::function<double(size_t)>& chance_of);

}  // namespace assay::ops
