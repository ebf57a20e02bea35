#pragma once

#include <optional>

#include "assay/base/finding.h"
#include "assay/ir/graph.h"

namespace assay::io {

// The PyTorch module and source line of a node, as far as either of PyTorch's exporters left them in the file.
std::optional<Source> source_of(const Node& node);

// Maps the path of each module that contains the node to its class, such as "BertLayer". Only PyTorch's newer exporter
// records this.
std::map<std::string, std::string> module_classes_of(const Node& node);

// The distinct sources of several nodes.
std::vector<Source> sources_of(std::span<const Node* const> nodes);

}  // namespace assay::io
