#include "assay/tensor/widen.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "assay/tensor/widen.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::HWY_NAMESPACE {
namespace {

// The compiler vectorises this loop for each target.
void widen(const char* HWY_RESTRICT from, double* HWY_RESTRICT to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    float value = 0;
    std::memcpy(&value, from + i * sizeof value, sizeof value);
    to[i] = value;
  }
}

}  // namespace
}  // namespace assay::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay {

HWY_EXPORT(widen);

void widen_float32(const char* from, std::span<double> out) {
  HWY_DYNAMIC_DISPATCH(widen)(from, out.data(), out.size());
}

}  // namespace assay
#endif
