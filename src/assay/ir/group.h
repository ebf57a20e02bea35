#pragma once

#include "assay/ir/graph.h"

namespace assay {

// Nodes of one graph, in order.
using Group = std::vector<const Node*>;

bool is_quantize(const Node& node);
bool is_dequantize(const Node& node);
bool has_quantizers(const Graph& graph);

// Whether the value is a float that an integer kernel never makes: the result of a DequantizeLinear, or one that is
// only quantised, perhaps after a Relu or a Clip. An output of the graph is not.
bool is_within_integer_kernel(const Value& value);

// Whether the node is part of an integer kernel: a node that reads only dequantised floats and whose results are only
// quantised, or one of those quantisers.
bool is_in_integer_kernel(const Node& node);

// The group without its quantisers, unless that leaves nothing.
Group steps_of(const Group& group);

// The nodes, and those in their subgraphs at any depth.
Group with_inner_nodes(std::span<const Node* const> nodes);

// Whether a variance that is carried through the group can be trusted.
bool is_short(const Group& group);

// "conv (Conv)", "pad -> pool", "the group a, b, c", "conv with its 4 quantisers"
std::string subject_of(const Group& group);

inline bool has_subgraphs(const Node* node) { return !node->subgraphs().empty(); }

}  // namespace assay
