#include "assay/ir/cut_out.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/copier.h"

namespace assay {
namespace {

// Before IR version 4, every weight had to be an input too.
constexpr int64_t kWeightsApartFromInputs = 4;

}  // namespace

Type with_dynamic_axes(Type type, const Type& declared) {
  for (size_t axis = 0; type.is_tensor() && type.shape && axis < type.shape->size(); ++axis) {
    const bool has_rank = declared.shape && declared.shape->size() == type.shape->size();
    if (!has_rank || !(*declared.shape)[axis].is_number()) (*type.shape)[axis] = Dim::unknown();
  }
  return type;
}

Type type_holding(const Value& value, const Tensor& content) {
  if (content.dtype() == DType::kNone) return value.type;
  Type type = Type::of(content);
  type.is_optional = value.type.is_optional;
  return type;
}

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

Model cut_out_body(const Model& model, const Graph& body, const std::function<Type(const Value&)>& type_of) {
  const std::vector<const Node*> nodes(std::from_range, body.nodes());
  const std::vector<const Value*> outputs(std::from_range, body.outputs);
  const auto may_be_fed = [&](const Value& value) {
    return model.ir_version >= kWeightsApartFromInputs && std::ranges::contains(value.graph().inputs, &value);
  };
  Model part = cut_out(model, {.nodes = nodes, .outputs = outputs, .type_of = type_of, .is_overridden = may_be_fed});
  order_depth_first(*part.graph);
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

std::unordered_set<const Node*> static_nodes(const Graph& graph) {
  std::unordered_set<const Node*> fixed;
  const auto is_fixed = [&](const Value* value) { return is_constant(*value) || fixed.contains(value->producer()); };
  for (const Node* node : graph.nodes()) {
    if (std::ranges::all_of(node->dependencies(), is_fixed)) fixed.insert(node);
  }
  return fixed;
}

std::unordered_set<const Node*> nodes_without_data(const Graph& graph) {
  std::unordered_set<const Node*> found;
  const auto is_known = [&](const Value* value) { return is_constant(*value) || found.contains(value->producer()); };
  for (const Node* node : graph.nodes()) {
    if (node->is("Shape") || node->is("Size") || std::ranges::all_of(node->dependencies(), is_known))
      found.insert(node);
  }
  return found;
}

void order_depth_first(Graph& graph) {
  std::vector<const Value*> ends(std::from_range, graph.outputs);
  std::vector<Node*> order;
  for (Node* node : graph.nodes()) {
    if (node->is("Constant")) order.push_back(node);
    std::ranges::copy_if(node->outputs(), std::back_inserter(ends), [](const Value* v) { return v != nullptr; });
  }
  for (const Node* node : nodes_behind(ends, [](const Value&) { return false; })) {
    if (!node->is("Constant")) order.push_back(const_cast<Node*>(node));
  }
  // A node with no output at all is behind nothing.
  const std::unordered_set<const Node*> placed(order.begin(), order.end());
  std::ranges::copy_if(graph.nodes(), std::back_inserter(order), [&](Node* node) { return !placed.contains(node); });
  graph.reorder(std::move(order));
}

}  // namespace assay
