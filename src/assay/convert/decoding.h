#pragma once

#include <set>

#include "assay/ir/graph.h"

namespace assay::conversion {

// The nodes with which a detector turns the results of its last layers into boxes, and all that follows its NMS, at any
// depth. They cost little, and hold pixels and thresholds that few bits cannot. None for another kind of model.
std::set<const Node*> decoding_nodes(const Model& model);

}  // namespace assay::conversion
