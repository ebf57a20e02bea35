#pragma once

#include <set>

#include "assay/interp/inference.h"

namespace assay::conversion {

// The nodes that compute with positions, sizes or counts in floats, or that give such a node its constants. These
// numbers grow with the input, and float16 has every whole number only up to 2,048, and bfloat16 up to 256. No sample
// can show that they will fit, so the nodes are found from the graph alone.
std::set<const Node*> position_nodes(const Model& model, const interp::Inference& types, DType half);

}  // namespace assay::conversion
