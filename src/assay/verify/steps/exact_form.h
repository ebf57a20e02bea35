#pragma once

#include "assay/ir/graph.h"

namespace assay::verify {

// The model without the rounding of its quantised activations. A dynamic quantiser takes its scale from all the tokens
// of a run, so a step and a prefill differ by design. Weights stay as they are.
Model with_exact_activations(const Model& model);

// A node that still rounds activations to integers, or null.
const Node* remaining_quantizer(const Model& model);

}  // namespace assay::verify
