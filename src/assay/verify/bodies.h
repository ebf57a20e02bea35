#pragma once

#include <set>

#include "assay/verify/context.h"

// The runs of the subgraphs of an If, a Loop, a Scan or a SequenceMap, as the reference makes them.
namespace assay::verify {

// One run of a subgraph, with the inputs of its model: see VerifyContext::body().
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
BodyRuns run_bodies(const VerifyContext& context, const Node& node, const TensorMap& values, size_t most = 3);

// Other values for the node, on which it does what it did not on these: it takes its other branch, or runs several
// rounds. `runs` is empty if none were found.
struct UntakenRuns {
  TensorMap values;
  BodyRuns runs;
};

UntakenRuns run_untaken(const VerifyContext& context, const Node& node, const TensorMap& values);

}  // namespace assay::verify
