#pragma once

#include "assay/conform/draft.h"

namespace assay::conform {

// A result is "open" if ONNX leaves it unspecified. Returns why the node's result on the case's values is open, or an
// empty string. `right` and `got` are the reference's and the engine's value at an element where they differ, if any.
std::string why_open(const Node& node, const Case& example, double right, double got);

// Whether each result of the node is one correctly rounded step, as IEEE 754 defines it, or no arithmetic at all.
bool is_single_step(const Node& node, const Model& model);

// An input of one of the case's nodes.
Tensor tensor_in(const Case& example, const Value* value);

}  // namespace assay::conform
