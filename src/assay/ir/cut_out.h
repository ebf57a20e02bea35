#pragma once

#include <functional>
#include <span>
#include <unordered_set>
#include <vector>

#include "assay/ir/graph.h"

namespace assay {

struct Cut {
  // Of one graph, in order.
  std::span<const Node* const> nodes;
  std::span<const Value* const> outputs;

  // The type of an output, and of each value that the nodes read from outside, which becomes an input.
  std::function<Type(const Value&)> type_of;

  // Weights and Constant nodes come along as constants, since engines treat those differently. This names the weights
  // that become inputs all the same.
  std::function<bool(const Value&)> is_overridden = [](const Value&) { return false; };
};

// A model of its own that computes a part of `model`, under the same names. It shares the weights' memory.
Model cut_out(const Model& model, const Cut& cut);

// The same for all of a subgraph, in depth-first order. Its inputs are those of its own and of the outer graphs that
// it reads, in any order.
Model cut_out_body(const Model& model, const Graph& body, const std::function<Type(const Value&)>& type_of);

// The nodes that `values` are computed from, in an order that runs, going back no further than where `stops` holds.
std::vector<const Node*> nodes_behind(std::span<const Value* const> values,
                                      const std::function<bool(const Value&)>& stops);

// The nodes that read nothing but constants and each other. A random one may be among them.
std::unordered_set<const Node*> static_nodes(const Graph& graph);

// The nodes that compute on nothing but shapes and constants.
std::unordered_set<const Node*> nodes_without_data(const Graph& graph);

// Puts each node right before its first reader, as far as that can be. Nodes that an engine may fuse are then
// neighbours, and what is computed from weights alone is not kept for long.
void order_depth_first(Graph& graph);

// The type that a value has in a cut-out where it holds `content`.
Type type_holding(const Value& value, const Tensor& content);

// That type with no size for an axis that is `declared` as dynamic. What an engine does depends on the sizes that it
// knows: it checks both branches of an If against them, and may take a cache of known size for a fixed one.
Type with_dynamic_axes(Type type, const Type& declared);

// Whether a weight or a Constant node gives the value.
bool is_constant(const Value& value);

}  // namespace assay
