#pragma once

#include "assay/evaluate/alignment.h"

namespace assay::evaluate {

enum class DamageCause : uint8_t {
  kRounding,
  kClippedRange,
  kWideRange,
  kOutlierChannel,
  kSharedScale,
  kBiasOverflow,
  kOverflow,
  kUnderflow,
  kOther
};
inline constexpr std::array kDamageCauses{"rounding",        "clipped-range", "wide-range",
                                          "outlier-channel", "shared-scale",  "bias-overflow",
                                          "overflow",        "underflow",     "other"};

struct Diagnosis {
  DamageCause cause = DamageCause::kOther;
  std::string text;
  double error = 0;  // relative, of the tensor that it is about
};

// Why the copy's layer is off. `values` has the model's own tensors that the layer reads and gives, on one sample.
Diagnosis diagnose(const Layer& layer, const Model& copy, const TensorMap& values);

}  // namespace assay::evaluate
