#pragma once

#include <string>
#include <vector>

#include "assay/ir/graph.h"

// ONNX's own checker. It is given no large weights, so it takes the same time for a model of any size.
namespace assay::io {

struct CheckerErrors {
  // Each node that does not fit its operator's schema. The checker itself would stop at the first.
  std::vector<std::pair<const Node*, std::string>> nodes;
  // If all nodes fit, the checker's first other error: in the structure, or from inferring types and shapes.
  std::string other;
};

// Whether ONNX Runtime adds this operator to the default domain, in an opset where ONNX does not have it.
bool is_runtime_extension(const Node& node, int64_t opset);

// An IR version that is too new is tolerated. With an unknown opset only the nodes of the known ones are checked.
CheckerErrors run_checker(const Model& model);

// Throws if the checker finds any error.
void require_checker_passes(const Model& model);

}  // namespace assay::io
