#pragma once

#include "assay/interp/frame.h"
#include "assay/ops/rounding_mode.h"

// What a profile says of whole operators, beyond the rounding of their steps.
namespace assay::interp {

// Widens the bars of a node's result for an approximation, Winograd's algorithm or a requantiser that rounds twice.
// When imitating, it rounds the result as the operator's family stores it. `frame` has the inputs, and may be null.
void apply_designs(const Node& node, const Frame* frame, const ops::RoundingMode& rounding_mode, Estimate& result);

// Whether an engine may compute the node by Winograd's algorithm, if its weights have that shape.
bool suits_winograd(const Node& node, const Dims& weights);

// One unit of the integer sum, if the node is a product of two dequantised tensors. Else 0.
double unit_of_integer_sum(const Node& node);

}  // namespace assay::interp
