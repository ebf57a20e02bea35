#pragma once

#include <vector>

#include "assay/base/finding.h"
#include "assay/ir/graph.h"

namespace assay {

// Makes the model fit to run: puts each node after those that it reads from, and says so if it had to.
// Throws if a value that is read has no source, or if the nodes form a cycle.
std::vector<Finding> put_in_order(Model& model);

}  // namespace assay
