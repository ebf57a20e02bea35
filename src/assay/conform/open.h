#pragma once

#include "assay/conform/draft.h"

namespace assay::conform {

// Why ONNX does not say what the node gives on the case's values. Empty if it does. `right` and `got` are a result of
// the reference and the engine's other one, if there is one.
std::string why_open(const Node& node, const Case& example, double right, double got);

// Whether each result of the node is one correctly rounded step, as IEEE 754 defines it, or no arithmetic at all.
bool is_single_step(const Node& node, const Model& model);

// An input of one of the case's nodes.
Tensor tensor_in(const Case& example, const Value* value);

}  // namespace assay::conform
