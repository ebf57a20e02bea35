#pragma once

#include "assay/ir/graph.h"
#include "worker/message.h"

namespace assay::engines {

// For an engine that drops unread inputs, and renames an input when it removes a node that only passes it on. Adds each
// `input` in the model's order, and after it each `alias` that it may get: the names of the tensors just after it.
void add_input_names(const Graph& graph, wire::Message& request);

// The name, type and shape of each input and output, for an engine whose own files keep them otherwise.
void add_ports(const Graph& graph, wire::Message& request);

}  // namespace assay::engines
