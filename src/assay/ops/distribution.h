#pragma once

#include <functional>
#include <span>
#include <string>

#include "assay/tensor/tensor.h"

// Tests of random draws. Each says what is wrong with them, or nothing. An honest engine fails one about once in 10¹²
// times, as it does an error bar.
namespace assay::ops {

// Against a distribution function, for draws that were rounded to the tensor's type or to `unit`.
std::string object_to_draws(const Tensor& draws, const std::function<double(double)>& share_below, double unit);

// For trials that each succeed (1) or fail (0) with a chance of their own.
std::string object_to_trials(std::span<const double> outcomes, const std::function<double(size_t)>& chance_of);

}  // namespace assay::ops
