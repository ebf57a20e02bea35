#pragma once

#include "assay/interp/inference.h"

namespace assay::lint {

// The nodes that do not fit their inputs, at any depth.
struct Conflicts {
  // The model fails whatever its inputs hold: the node is in the main graph, in a loop, in the branch that is always
  // taken, or in one of two branches that both fail.
  std::vector<interp::Inference::Conflict> certain;
  // It fails whenever the node's branch is taken. A branch that is never taken is left out.
  std::vector<interp::Inference::Conflict> in_one_branch;
};
Conflicts conflicts_at_any_depth(const Graph& graph, const interp::Inference& types);

}  // namespace assay::lint
