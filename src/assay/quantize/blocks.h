#pragma once

#include "assay/quantize/layers.h"

// Weights of a few bits, in which a block of inputs shares a scale. The zero point is always the middle step:
// with zero points of its own, ONNX Runtime takes 7% longer for a token.
namespace assay::quantize {

struct BlockRule {
  int64_t block = 32;
  int64_t bits = 4;
  bool has_signed_scales = true;  // There is one more step below zero than above, and the sign picks the side for it.

  [[nodiscard]] int zero() const { return 1 << (bits - 1); }
};

// A weight is (step - zero) · scale. Each vector has a row for each output.
struct Blocks {
  BlockRule rule;
  std::vector<uint8_t> steps;
  std::vector<float> scales;
};

// The rule with the largest block, up to its own, that divides the layer's inputs. None if the layer has no blocks.
std::optional<BlockRule> rule_fitting(const Layer& layer, BlockRule rule);

// `moments` is Σ x·xᵀ over the layer's inputs x, or empty. With it, the error of each rounding is made up for in the
// weights that are not yet rounded, as in GPTQ (Frantar et al., 2022).
Blocks round_to_blocks(const Layer& layer, const BlockRule& rule, std::span<const float> moments = {});

}  // namespace assay::quantize
