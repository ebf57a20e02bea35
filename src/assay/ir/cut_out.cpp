#include "assay/ir/cut_out.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "assay/ir/copier.h"

namespace assay {
namespace {

// Before IR version 4, every weight had to be an input too.
constexpr int64_t kWeightsApartFromInputs = 4;

}  // namespace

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
