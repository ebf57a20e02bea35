#pragma once

#include <vector>

#include "assay/ir/graph.h"
#include "assay/ops/regime.h"

namespace assay::interp {

// The outputs of a model, which must be in order. An Error names the node that it came from.
// Besides the inputs, `feeds` may hold the outputs of random nodes, which then stand in for a draw.
std::vector<Estimate> run_reference(const Model& model, const TensorMap& feeds, const ops::Regime& regime = {});

}  // namespace assay::interp
