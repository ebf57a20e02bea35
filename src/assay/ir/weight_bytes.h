#pragma once

#include "assay/ir/graph.h"

namespace assay {

// The size of the graph's own weights, without those of its subgraphs.
inline size_t weight_bytes(const Graph& graph) {
  size_t bytes = 0;
  for (const Value* weight : graph.weights) bytes += weight->weight.tensor.bytes().size();
  return bytes;
}

}  // namespace assay
