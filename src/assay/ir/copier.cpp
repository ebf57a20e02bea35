#include "assay/ir/copier.h"

#include <unordered_set>

namespace assay {

Value& Copier::add(Graph& to, const Value& value) { return *(copies_[&value] = &to.add_value(prefix + value.name)); }

Node& Copier::copy_node(Graph& to, const Node& node) {
  for (const Value* output : node.outputs()) {
    if (output != nullptr && !has(output)) add(to, *output);
  }
  Node& copy = to.add_node(copies_of(node.inputs()), copies_of(node.outputs()));
  copy.name = node.name;
  copy.label = node.label;
  copy.op_type = node.op_type;
  copy.domain = node.domain;
  copy.overload = node.overload;
  copy.rest = node.rest;
  copy.attributes = attributes_of(node);
  for (Attribute& attribute : copy.attributes) {
    if (auto* one = std::get_if<std::shared_ptr<Graph>>(&attribute.content)) *one = copy_graph(**one);
    if (auto* many = std::get_if<Attribute::Graphs>(&attribute.content)) {
      for (auto& graph : *many) graph = copy_graph(*graph);
    }
  }
  return copy;
}

std::shared_ptr<Graph> Copier::copy_values(const Graph& graph) {
  auto copy = std::make_shared<Graph>();
  for (const auto& value : graph.values()) {
    Value& added = add(*copy, *value);
    added.type = value->type;
    added.weight = value->weight;
    added.declarations = value->declarations;
  }
  copy->name = graph.name;
  copy->inputs = copies_of(graph.inputs);
  copy->outputs = copies_of(graph.outputs);
  copy->weights = copies_of(graph.weights);
  copy->described = copies_of(graph.described);
  copy->rest = graph.rest;
  return copy;
}

std::vector<Value*> Copier::copies_of(std::vector<Value*> values) const {
  for (Value*& value : values) value = copy_of(value);
  return values;
}

std::shared_ptr<Graph> Copier::copy_graph(const Graph& graph) {
  std::shared_ptr<Graph> copy = copy_values(graph);
  for (const Node* node : graph.nodes()) {
    if (add_inner_node) {
      add_inner_node(*copy, *node);
    } else {
      copy_node(*copy, *node);
    }
  }
  return copy;
}

Model with_outputs(const Model& model, const std::vector<std::string>& names) {
  Model showing = model;
  showing.file.clear();
  showing.graph = Copier().copy_graph(*model.graph);
  std::unordered_set<std::string> wanted(std::from_range, names);
  for (const Value* output : model.graph->outputs) wanted.erase(output->name);
  for (const auto& value : showing.graph->values()) {
    if (wanted.contains(value->name) && value->producer() != nullptr) showing.graph->outputs.push_back(value.get());
  }
  return showing;
}

Model with_constants(const Model& model, const TensorMap& constants) {
  Model changed = with_outputs(model, {});
  std::erase_if(changed.graph->inputs, [&](Value* input) {
    const auto found = constants.find(input->name);
    if (found == constants.end()) return false;
    if (!input->is_weight()) changed.graph->weights.push_back(input);
    input->weight = {found->second};
    return true;
  });
  return changed;
}

}  // namespace assay
