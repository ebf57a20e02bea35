#pragma once

#include <set>

#include "assay/interp/inference.h"

// The runs of the subgraphs of an If, a Loop, a Scan or a SequenceMap, as the reference makes them.
namespace assay::inputs {

// One run of a subgraph. The feeds are its own inputs, and all that its node reads.
struct BodyRun {
  const Graph* body = nullptr;
  TensorMap feeds;
};

struct BodyRuns {
  std::vector<BodyRun> own;    // of the node's own subgraphs: the first rounds, and the last
  std::set<const Graph*> all;  // each subgraph that ran, at any depth
  bool is_valid = true;        // The node met nothing that ONNX forbids.
};

// `values` has all that the node reads but constants. At most `most` runs are kept.
BodyRuns run_bodies(const Model& model, const Node& node, const TensorMap& values, size_t most = 3);

// Other values for the node, on which it does what it did not on these: it takes its other branch, or runs several
// rounds. `runs` is empty if none were found.
struct UntakenRuns {
  TensorMap values;
  BodyRuns runs;
};

// A condition that `is_fixed` is left as it is.
UntakenRuns run_untaken(const Model& model, const Node& node, const TensorMap& values, bool is_fixed);

// By label, the conditions of If and Loop nodes, at any depth, that no input of the model can change.
std::map<std::string, bool> fixed_conditions(const Model& model, const interp::Inference& types);

// The subgraph that never runs under such a condition, or null.
Graph* dead_subgraph(const Node& node, bool condition);

}  // namespace assay::inputs
