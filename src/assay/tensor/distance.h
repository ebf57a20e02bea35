#pragma once

#include "assay/tensor/tensor.h"

namespace assay {

// Up to 512 elements, from the same places in any tensor of that size.
Tensor sample_of(const Tensor& tensor);

// The root mean square of the difference, over that of `a`. Places where the two are the same infinity or NaN are left
// out, and any other that is not finite makes it infinite.
double relative_distance(const Tensor& a, const Tensor& b);

}  // namespace assay
