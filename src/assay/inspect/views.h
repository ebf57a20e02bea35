#pragma once

#include "assay/inspect/inspect.h"

namespace assay::inspect {

NodeView view_of(const Node& node, const Model& model, const interp::Inference& types);

// An activation's values come from the reference, on the first sample of `inputs`.
TensorView view_of(const Value& value, const Model& model, const interp::Inference& types,
                   const inputs::Options& inputs);

}  // namespace assay::inspect
