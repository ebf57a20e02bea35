#pragma once

#include <span>
#include <unordered_map>

#include "assay/ir/graph.h"
#include "assay/view/blocks.h"

// Which module each node lies in.
namespace assay::view {

// Maps the label of each node that was inlined from a function to the chain of calls that leads to it, outermost first.
using Calls = std::unordered_map<std::string, std::vector<const Node*>>;
Calls calls_in(const Model& file, const Model& flat);

// Fills in the scopes of the leaves, one for each node: from what PyTorch left in the file, else from names with
// slashes as TensorFlow's are, else from the names of the weights. A node that tells nothing goes with its neighbours.
void find_scopes(std::span<const Node* const> nodes, const Calls& calls, std::vector<Leaf>& leaves);

}  // namespace assay::view
