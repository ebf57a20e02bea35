#pragma once

#include <string>
#include <vector>

#include "assay/ir/graph.h"

// ONNX's own checker. It is given no large weights, so it takes the same time for a model of any size.
namespace assay::io {

struct Objections {
  // Each node that does not fit its operator's schema. The checker itself would stop at the first.
  std::vector<std::pair<const Node*, std::string>> nodes;
  // If there is none, the first of all else that it finds: in the structure, or by inferring types and shapes.
  std::string other;
};

// An IR version that is too new is let pass. With an unknown opset only the nodes of the known ones are checked.
Objections run_checker(const Model& model);

// Throws if there is any objection.
void require_checker_passes(const Model& model);

}  // namespace assay::io
