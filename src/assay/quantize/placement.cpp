#include "assay/quantize/placement.h"

#include <algorithm>
#include <ranges>

#include "assay/rewrite/patch.h"

namespace assay::quantize {
namespace {

using rewrite::is_any_of;

bool is_move(const Node& node) {
  return node.outputs().size() == 1 &&
         (is_any_of(node, {"MaxPool", "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze"}) ||
          (node.is("Resize") && attribute_or<std::string>(node, "mode", "nearest") == "nearest" &&
           node.attribute("extrapolation_value") == nullptr));
}

// The inputs that a node without weights takes as integers. None if the target has no such kernel.
std::span<Value* const> integer_inputs(const Node& node, const Target& target) {
  if (is_any_of(node, {"Add", "Concat"}) || (target.has_integer_results && node.is("Mul"))) return node.inputs();
  const bool has_kernel = is_move(node) || is_any_of(node, {"AveragePool", "GlobalAveragePool"}) ||
                          (target.has_integer_results && is_any_of(node, {"Sigmoid", "LeakyRelu"}));
  return std::span(node.inputs()).first(has_kernel ? 1 : 0);
}

}  // namespace

const Value* result_of(const Node& node) {
  const Value* output = node.outputs()[0];
  const Node* next = is_move(node) ? nullptr : sole_reader(*output);
  const auto is_fixed = [](const Value* limit) { return limit == nullptr || limit->constant() != nullptr; };
  const bool clamps = next != nullptr && is_any_of(*next, {"Relu", "Clip"}) &&
                      std::ranges::all_of(next->inputs() | std::views::drop(1), is_fixed);
  return clamps ? next->outputs()[0] : output;
}

const Value* range_source(const Value* value) {
  while (value->producer() != nullptr && is_move(*value->producer())) value = value->producer()->inputs()[0];
  return value;
}

// A node without weights runs on integers if its inputs come from layers that do, and its result goes on to one.
Placement place(Graph& graph, std::span<const Layer* const> layers, const Target& target, const Nodes& excluded) {
  Placement placement;
  std::set<const Value*> wanted;
  std::set<const Value*> results;
  for (const Layer* layer : layers) {
    if (layer->is_table()) continue;
    placement.readers.insert(layer->node);
    wanted.insert(layer->input);
    results.insert(result_of(*layer->node));
  }
  const Nodes heavy = placement.readers;
  std::vector<const Node*> able;
  const auto is_available = [&](const Value* value) { return wanted.contains(value) || results.contains(value); };
  for (const Node* node : all_nodes(graph)) {
    const auto inputs = integer_inputs(*node, target);
    if (inputs.empty() || excluded.contains(node) || !std::ranges::all_of(inputs, is_available)) continue;
    able.push_back(node);
    results.insert(result_of(*node));
  }
  for (const Node* node : able | std::views::reverse) {
    if (!wanted.contains(result_of(*node))) continue;
    placement.readers.insert(node);
    bool may_fuse = target.fuses_sum && node->is("Add");
    for (const Value* input : integer_inputs(*node, target)) {
      const bool is_fused = may_fuse && heavy.contains(input->producer()) && sole_reader(*input) != nullptr;
      if (!is_fused) wanted.insert(input);
      may_fuse &= !is_fused;
    }
  }
  for (const Node* node : placement.readers) {
    if (target.has_integer_results && node->is("Conv")) wanted.insert(result_of(*node));
    if (wanted.contains(result_of(*node))) placement.integer_results.insert(result_of(*node));
  }
  for_each_graph(graph, [&](const Graph& each) {
    for (const auto& value : each.values()) {
      if (wanted.contains(value.get())) placement.tensors.push_back(value.get());
    }
  });
  return placement;
}

}  // namespace assay::quantize
