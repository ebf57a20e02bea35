#include "assay/tensor/round_lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "assay/tensor/round_lanes.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Adding a power of two whose last place is the format's makes the processor do the rounding.
void round_lanes(const double* from, double* to, size_t count, const RoundingLimits& limits) {
  const hn::ScalableTag<double> d;
  const auto least = hn::Set(d, limits.least);
  const auto most = hn::Set(d, limits.most);
  const auto lift = hn::Set(d, limits.lift);
  const auto flushed_below = hn::Set(d, limits.flushed_below);
  const auto infinity = hn::Inf(d);  // Its bits are those of the exponent.
  const auto round = [&](auto value) HWY_ATTR {
    const auto magnitude = hn::Abs(value);
    const auto addend = hn::Mul(hn::And(hn::Clamp(magnitude, least, most), infinity), lift);
    const auto rounded = hn::Sub(hn::Add(magnitude, addend), addend);
    const auto kept = hn::IfThenZeroElse(hn::Lt(rounded, flushed_below), rounded);
    return hn::IfThenElse(hn::IsNaN(value), value,
                          hn::CopySignToAbs(hn::IfThenElse(hn::Gt(kept, most), infinity, kept), value));
  };
  size_t at = 0;
  for (; at + hn::Lanes(d) <= count; at += hn::Lanes(d)) hn::StoreU(round(hn::LoadU(d, from + at)), d, to + at);
  if (at < count) hn::StoreN(round(hn::LoadN(d, from + at, count - at)), d, to + at, count - at);
}

}  // namespace
}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(round_lanes);

void round_to_nearest(std::span<const double> values, double* out, const RoundingLimits& limits) {
  HWY_DYNAMIC_DISPATCH(round_lanes)(values.data(), out, values.size(), limits);
}

}  // namespace assay
#endif
