#pragma once

#include <string>
#include <vector>

#include "assay/ir/graph.h"

// What a file says about a model or a node, beside what it computes.
namespace assay::io {

using Properties = std::vector<std::pair<std::string, std::string>>;

// "pytorch 2.10.0"
std::string producer_of(const Model& model);

// The metadata, after those of the doc string, the domain and the version that are set.
Properties properties_of(const Model& model);
Properties properties_of(const Node& node);

bool has_training_info(const Model& model);

}  // namespace assay::io
