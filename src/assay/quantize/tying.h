#pragma once

#include "assay/ir/graph.h"

namespace assay::quantize {

// Exporters store the head of a language model apart, although it is the table of embeddings transposed. In the result
// such a product reads a Transpose of the table.
Model with_tied_weights(const Model& source);

}  // namespace assay::quantize
