#pragma once

#include "assay/ir/graph.h"

namespace assay {

// What the outputs of one graph, which must be in order, do not depend on. Its subgraphs have their own.
struct Unused {
  std::vector<Node*> nodes;
  std::vector<Value*> weights;
  std::vector<Value*> inputs;  // that a caller must give
};

Unused find_unused(const Graph& graph);

// These two work on the graph and on those in it. A weight that is an input too may be kept.
void remove_dead_nodes(Graph& graph);
void remove_unused_weights(Graph& graph, bool keeps_inputs);

}  // namespace assay
