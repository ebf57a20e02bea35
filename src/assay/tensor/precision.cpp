#include "assay/tensor/precision.h"

#include <algorithm>

#include "assay/base/error.h"

namespace assay {

Profile profile_named(std::string_view name) {
  if (name == "float32") return {};
  if (name == "tf32") return {.name = "tf32", .factors = kTf32};
  unsupported("the precision \"{}\" is unknown", name);
}

Rounding::Rounding(const Profile& profile, DType dtype) {
  if (!is_float(dtype)) return;
  const FloatFormat own = format_of(dtype);
  if (dtype == DType::kFloat64) {
    // Twice the unit, since the reference rounds as much as the engine. A variance must hold the square of `tiny`.
    unit = factors = accumulator = 2 * own.unit_roundoff();
    tiny = 1e-150;
    largest = own.largest();
    return;
  }
  unit = std::max(own.unit_roundoff(), profile.storage.unit_roundoff());
  factors = std::max(unit, profile.factors.unit_roundoff());
  accumulator = profile.accumulator.unit_roundoff();
  tiny = std::max(own.smallest_normal(), profile.storage.smallest_normal()) / 4;
  largest = std::min(own.largest(), profile.storage.largest());
}

double Rounding::of_sum(int64_t terms) const {
  return static_cast<double>(terms) * accumulator * accumulator / 6 + unit * unit;
}

}  // namespace assay
