#pragma once

#include <set>

#include "assay/interp/inference.h"

namespace assay::conversion {

// Whether the node computes in float32, and its opset has it in that 16-bit type. Arithmetic on shapes does not count.
bool can_narrow(const Node& node, const Model& model, const interp::Inference& types, DType half);

// The model with these nodes, at any depth, in that type, and casts between them and the rest. Its inputs and
// outputs keep their types, and each tensor its name.
Model with_narrow_nodes(const Model& model, const interp::Inference& types, const std::set<const Node*>& narrow,
                        DType half);

}  // namespace assay::conversion
