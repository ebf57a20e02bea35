#include "assay/numerics/baseline.h"

#include "assay/interp/reference.h"
#include "assay/interp/sampling.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/statistics.h"

namespace assay::numerics {

const Truth& Baseline::truth() {
  if (truth_) return *truth_;
  try {
    return truth_.emplace(interp::run_reference(model_, feeds_));
  } catch (const Error& error) {
    return truth_.emplace(std::unexpected(error));
  }
}

void Baseline::widen_by_noise(Estimate& expected, size_t output, size_t run) {
  if (run == noisy_.size()) {
    Random random(run);
    noisy_.push_back(interp::run_reference(model_, feeds_, {ops::RoundingMode::Kind::kNoise, &profile_, &random}));
  }
  interp::widen_to_cover(expected, noisy_[run][output].values, ops::RoundingMode::kAmplitude);
  if (run == 0) interp::widen_by_last_rounding(expected, profile_);
}

void widen_to_largest_flip(Estimate& expected, std::span<const Node* const> nodes) {
  const auto quantizes = [](const Node* node) {
    return node->op_type.contains("Quantize") || node->op_type.starts_with("QLinear");
  };
  if (!expected.variance.is_array() || std::ranges::none_of(nodes, quantizes)) return;
  const double weight = is_float(expected.dtype) ? ops::RoundingMode::kAmplitude / kScoreOfFlip : 1;
  const double least = statistics_of(expected.variance).max * weight * weight;
  expected.variance = kernels::combine(expected.variance, expected.variance,
                                       [&](const kernels::Vec& v, const kernels::Vec&) { return max(v, least); });
}

}  // namespace assay::numerics
