#pragma once

#include "assay/ir/graph.h"

namespace assay::inputs {

// The values that --constant gives to inputs: `use_cache=false`, `size=224,224`, or `mask=mask.npy`.
TensorMap parse_constants(const Graph& graph, const std::vector<std::string>& settings);

}  // namespace assay::inputs
