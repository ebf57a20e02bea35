#pragma once

#include "assay/inputs/samples.h"

namespace assay::repair {

struct Widened {
  Model model;
  std::vector<std::string> nodes;  // now in float32; none if that can stop no overflow
  double largest = 0;              // of the values that float16 cannot hold
};

// Puts into float32 each float16 tensor that leaves its range on a sample, and so the nodes that make and read it. The
// nodes of `labels` go there too, for their sums. Weights, inputs and outputs keep their types.
Widened widened(const Model& model, std::span<const inputs::Sample> samples, const std::set<std::string>& labels);

// Whether the finding is of a node of that type whose result overflows.
bool is_overflow_of(DType dtype, const Finding& finding);

}  // namespace assay::repair
