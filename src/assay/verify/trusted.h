#pragma once

#include <set>

#include "assay/ir/graph.h"

namespace assay::verify {

// The nodes that --trust names, by their operator, domain or label. Throws for a name that the model does not have.
std::set<const Node*> trusted_nodes(const Model& model, const std::vector<std::string>& names);

}  // namespace assay::verify
