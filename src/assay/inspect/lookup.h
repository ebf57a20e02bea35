#pragma once

#include "assay/interp/inference.h"

// The nodes, tensors and parts of a model that a user names. A name that is not there is an error with a suggestion.
namespace assay::inspect {

const Node& node_named(const Model& model, const std::string& name);

// A node's name stands for its first output.
const Value& tensor_named(const Model& model, const std::string& name);

// Cuts out the nodes that compute the tensors `to` from the tensors `from`, and from any other inputs that they need.
// Without `to`, the part ends at the outputs that depend on `from`. Naming a node includes that node.
Model part_between(const Model& model, const std::vector<std::string>& from, const std::vector<std::string>& to,
                   const interp::Types& inputs);

}  // namespace assay::inspect
