#pragma once

#include <functional>

#include "assay/kernels/vec.h"

// Formulas and sums over whole tensors, on all threads.
namespace assay::kernels {

// A formula of two tensors of one shape, in float64.
Tensor combine(const Tensor& a, const Tensor& b, const std::function<Vec(const Vec&, const Vec&)>& formula);

// The mean of a formula of the elements, or of the elements themselves. It is 0 for no elements.
double mean_of(const Tensor& tensor, const std::function<Vec(const Vec&)>& formula = std::identity());

// Values that are not finite are ignored.
double root_mean_square(const Tensor& tensor);

}  // namespace assay::kernels
