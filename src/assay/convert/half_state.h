#pragma once

#include "assay/inputs/options.h"

namespace assay::conversion {

// The model with its float32 states, such as a cache, in that 16-bit type as inputs and as outputs. Throws if it has
// none.
Model with_narrow_states(const Model& model, DType half, const inputs::ScenarioOptions& options);

}  // namespace assay::conversion
