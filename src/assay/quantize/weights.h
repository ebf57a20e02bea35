#pragma once

#include "assay/quantize/blocks.h"

namespace assay::quantize {

// A layer's weight. Unless it is packed, the zero point is 0.
struct Weights {
  Tensor integers, scales;
  bool is_packed = false;  // as MatMulNBits takes the integers
  std::optional<BlockRule> blocks;
  std::vector<float> bias;  // empty if the layer has none
};

struct WeightRule {
  double levels = 127;     // the largest integer
  double input_scale = 0;  // if the bias must fit int32 at this scale times the weights'
  // The mean of each input channel. If given, the bias is corrected for the mean error of rounding the weights.
  std::vector<double> means;
};

Weights quantize_weights(const Layer& layer, const WeightRule& rule);

// For DequantizeLinear the matrix is inputs by outputs. `means` are as in a WeightRule.
Weights weights_from(const Layer& layer, const Blocks& blocks, bool packs, std::span<const double> means);

}  // namespace assay::quantize
