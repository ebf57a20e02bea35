#include "assay/ir/cut_out.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

namespace assay {
namespace {

// Before IR version 4, every weight had to be an input too.
constexpr int64_t kWeightsApartFromInputs = 4;

class Copier {
 public:
  [[nodiscard]] bool has(const Value* value) const { return copies_.contains(value); }
  [[nodiscard]] Value* copy_of(const Value* value) const { return value != nullptr ? copies_.at(value) : nullptr; }

  Value& add(Graph& to, const Value& value) { return *(copies_[&value] = &to.add_value(value.name)); }

  void copy_node(Graph& to, const Node& node) {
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
    copy.attributes = node.attributes;
    for (Attribute& attribute : copy.attributes) {
      if (auto* one = std::get_if<std::shared_ptr<Graph>>(&attribute.content)) *one = copy_graph(**one);
      if (auto* many = std::get_if<Attribute::Graphs>(&attribute.content)) {
        for (auto& graph : *many) graph = copy_graph(*graph);
      }
    }
  }

 private:
  [[nodiscard]] std::vector<Value*> copies_of(std::vector<Value*> values) const {
    for (Value*& value : values) value = copy_of(value);
    return values;
  }

  std::shared_ptr<Graph> copy_graph(const Graph& graph) {
    auto copy = std::make_shared<Graph>();
    for (const auto& value : graph.values()) {
      Value& added = add(*copy, *value);
      added.type = value->type;
      added.weight = value->weight;
      added.declarations = value->declarations;
    }
    for (const Node* node : graph.nodes()) copy_node(*copy, *node);
    copy->name = graph.name;
    copy->inputs = copies_of(graph.inputs);
    copy->outputs = copies_of(graph.outputs);
    copy->weights = copies_of(graph.weights);
    copy->described = copies_of(graph.described);
    copy->rest = graph.rest;
    return copy;
  }

  std::unordered_map<const Value*, Value*> copies_;
};

}  // namespace

bool is_constant(const Value& value) {
  return value.is_weight() || (value.producer() != nullptr && value.producer()->is("Constant"));
}

Model cut_out(const Model& model, const Cut& cut) {
  Model part{.ir_version = std::max(model.ir_version, kWeightsApartFromInputs),
             .opsets = model.opsets,
             .functions = model.functions};
  Graph& graph = *part.graph;
  graph.name = model.graph->name.empty() ? "part" : model.graph->name;

  Copier copier;
  const auto bring_in = [&](const Value& value) {
    if (copier.has(&value)) return;
    if (!is_constant(value) || cut.is_overridden(value)) {
      graph.inputs.emplace_back(&copier.add(graph, value))->type = cut.type_of(value);
    } else if (value.is_weight()) {
      graph.weights.emplace_back(&copier.add(graph, value))->weight = value.weight;
    } else {
      copier.copy_node(graph, *value.producer());
    }
  };
  for (const Node* node : cut.nodes) {
    if (node->is("Constant")) continue;  // It comes in where it is read.
    for (const Value* value : node->dependencies()) bring_in(*value);
    copier.copy_node(graph, *node);
  }
  for (const Value* output : cut.outputs) {
    bring_in(*output);
    graph.outputs.emplace_back(copier.copy_of(output))->type = cut.type_of(*output);
  }
  return part;
}

std::vector<const Node*> nodes_behind(std::span<const Value* const> values,
                                      const std::function<bool(const Value&)>& stops) {
  // Depth first, listing a node after those that it reads from. The stack is explicit because graphs can be deep.
  struct Step {
    const Node* node;
    bool is_expanded;
  };
  std::vector<const Node*> order;
  std::unordered_set<const Node*> seen;
  std::vector<Step> stack;
  for (const Value* value : values | std::views::reverse) stack.push_back({value->producer(), false});
  while (!stack.empty()) {
    const auto [node, is_expanded] = stack.back();
    stack.pop_back();
    if (is_expanded) order.push_back(node);
    if (node == nullptr || !seen.insert(node).second) continue;
    stack.push_back({node, true});
    for (const Value* value : node->dependencies() | std::views::reverse) {
      if (!is_constant(*value) && !stops(*value)) stack.push_back({value->producer(), false});
    }
  }
  return order;
}

}  // namespace assay
