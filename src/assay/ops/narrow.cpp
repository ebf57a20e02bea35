#include "assay/ops/narrow.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "assay/tensor/float_format.h"

namespace assay::ops {

using kernels::Vec;

Vec to_narrow_float(const Vec& x, DType dtype, bool saturates) {
  const FloatFormat format = format_of(dtype);
  const double most = saturates ? format.largest() : std::numeric_limits<double>::infinity();
  return each(x, 0, [&](double value, double) { return format.decode(format.encode(std::clamp(value, -most, most))); });
}

Vec to_power_of_two(const Vec& x, std::string_view direction, bool saturates) {
  const FloatFormat format = format_of(DType::kFloat8E8M0);
  const double least = format.smallest_normal();
  const double most = format.largest();
  return each(x, 0, [&](double signed_value, double) {
    const double value = std::abs(signed_value);
    if (std::isnan(value) || (!saturates && (value < least || value > most)))
      return std::numeric_limits<double>::quiet_NaN();
    const double held = std::clamp(value, least, most);
    const double below = std::ldexp(1.0, std::ilogb(held));
    const bool rises = direction == "up" ? held > below : direction == "nearest" && held >= 1.5 * below;
    return rises ? 2 * below : below;
  });
}

}  // namespace assay::ops
