#pragma once

#include <string>
#include <vector>

#include "assay/ir/graph.h"

// What a file says about a model or a node, beside what it computes.
namespace assay::io {

using Properties = std::vector<std::pair<std::string, std::string>>;

// "pytorch 2.10.0"
std::string producer_of(const Model& model);

// The doc string, domain and version, where set, followed by metadata_props.
Properties properties_of(const Model& model);
Properties properties_of(const Node& node);
Properties properties_of(const Graph& graph);
Properties properties_of(const Function& function);
Properties properties_of(const Value& value);

// Adds an entry to the node's metadata_props.
void add_property(Node& node, const std::string& key, const std::string& value);

// By tensor, the names of the tensors that hold its scale and zero point.
std::map<std::string, Properties> quantization_annotations(const Graph& graph);

bool has_training_info(const Model& model);

}  // namespace assay::io
