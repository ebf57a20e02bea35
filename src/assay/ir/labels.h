#pragma once

#include <span>
#include <string>
#include <vector>

#include "assay/ir/graph.h"

namespace assay {

// Sets Node::label throughout the model. A node goes by its name. One with no name, or a repeated one, goes by its
// first output's, after the path of its subgraph: "loop/body/sum".
void assign_labels(Model& model);

std::vector<std::string> labels_of(std::span<const Node* const> nodes);

// "conv_3 (Conv)"
std::string describe(const Node& node);

}  // namespace assay
