#include "assay/verify/detect/rounding_losses.h"

#include "assay/tensor/distance.h"
#include "assay/tensor/statistics.h"

namespace assay::verify {

void RoundingLosses::see(const Value& value, const Estimate& expected, const Tensor& got) {
  constexpr double kBeyondRounding = 1e-2;
  has_open_values |= static_cast<bool>(expected.objection);
  if (!is_float(got.dtype()) || got.size() == 0 || got.dims() != expected.dims()) return;
  elements += got.size();
  const double loss = relative_distance(sample_of(expected.values), samples[&value] = sample_of(got));
  if (loss > largest) std::tie(largest, coarsest) = std::pair(loss, value.producer());
  if (loss > kBeyondRounding && expected.variance)
    has_open_values |= statistics_of(expected.variance).max >= kOpenVariance;
}

}  // namespace assay::verify
