#pragma once

#include "assay/ir/graph.h"

namespace assay::evaluate {

// The model with each QLinear operator of its main graph written as the float operator between DequantizeLinear and
// QuantizeLinear nodes. That is how ONNX defines them, and engines fuse them again.
Model in_qdq_form(const Model& model);

}  // namespace assay::evaluate
