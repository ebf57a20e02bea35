#pragma once

#include <functional>
#include <unordered_map>

#include "assay/ir/graph.h"

namespace assay {

// Copies nodes into another graph, with their subgraphs, and remembers which value became which.
class Copier {
 public:
  // Put before the name of each value that is added.
  std::string prefix;
  // Applied to the attributes of each node that is copied, at any depth.
  std::function<std::vector<Attribute>(const Node&)> attributes_of = [](const Node& node) { return node.attributes; };

  // If it is set, it takes the place of copy_node() for the nodes of each subgraph.
  std::function<void(Graph& to, const Node&)> add_inner_node;

  [[nodiscard]] bool has(const Value* value) const { return copies_.contains(value); }
  [[nodiscard]] Value* copy_of(const Value* value) const { return value != nullptr ? copies_.at(value) : nullptr; }

  // A bare value of that name.
  Value& add(Graph& to, const Value& value);
  // Lets an existing value, or none, stand for `value`.
  void map(const Value& value, Value* copy) { copies_[&value] = copy; }

  // What the node reads must have been added. Its outputs are added if they were not.
  Node& copy_node(Graph& to, const Node& node);
  // All of a graph but its nodes.
  std::shared_ptr<Graph> copy_values(const Graph& graph);
  std::shared_ptr<Graph> copy_graph(const Graph& graph);

 private:
  [[nodiscard]] std::vector<Value*> copies_of(std::vector<Value*> values) const;

  std::unordered_map<const Value*, Value*> copies_;
};

// The model with the values of these names as further outputs. Names that it lacks are passed over.
Model with_outputs(const Model& model, const std::vector<std::string>& names);

// The model with these of its inputs as weights.
Model with_constants(const Model& model, const TensorMap& constants);

}  // namespace assay
