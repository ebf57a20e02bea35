#include "assay/numerics/baseline.h"

#include "assay/interp/reference.h"
#include "assay/interp/sampling.h"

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

}  // namespace assay::numerics
