#pragma once

#include "assay/quantize/layers.h"

namespace assay::quantize {

// A layer's weight, quantised symmetrically: the zero point is 0.
struct Weights {
  Tensor integers, scales;
  std::vector<float> bias;  // empty if the layer has none
};

struct WeightRule {
  double levels = 127;     // the largest integer
  int64_t block = 0;       // for 4 bits: so many inputs share a scale, and the matrix is inputs by outputs
  double input_scale = 0;  // if the bias must fit int32 at this scale times the weights'
  // The mean of each input channel. If given, the bias is corrected for the mean error of rounding the weights.
  std::vector<double> means;
};

Weights quantize_weights(const Layer& layer, const WeightRule& rule);

}  // namespace assay::quantize
