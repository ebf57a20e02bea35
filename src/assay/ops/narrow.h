#pragma once

#include <string_view>

#include "assay/kernels/vec.h"

// Rounding to the floats of 8 and 4 bits, by ONNX's tables.
namespace assay::ops {

// Without saturation, too large a value becomes infinite or NaN, if the type has either.
kernels::Vec to_narrow_float(const kernels::Vec& x, DType dtype, bool saturates);

// Rounds to float8e8m0, in the direction "up", "down" or "nearest".
kernels::Vec to_power_of_two(const kernels::Vec& x, std::string_view direction, bool saturates);

}  // namespace assay::ops
