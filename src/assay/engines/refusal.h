#pragma once

#include "assay/engines/engine.h"

namespace assay::engines {

// An engine's own words for why it refuses a model are often obscure. This asks the reference: it throws an Error if
// the model is invalid on these inputs, and otherwise gives the fault's finding, with the nodes that may be the cause.
Finding explain(const EngineFailure& failure, const Model& model, const TensorMap& feeds);

}  // namespace assay::engines
