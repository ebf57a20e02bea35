#include "assay/verify/localize/tracing.h"

#include <array>
#include <ranges>

#include "assay/interp/reference.h"
#include "assay/tensor/elements.h"

namespace assay::verify {

std::optional<TensorMap> values_by_reference(const Model& model, const TensorMap& feeds) {
  try {
    return interp::all_values(model, feeds);
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return std::nullopt;
  }
}

Group working_nodes(const Graph& graph) {
  return {std::from_range, graph.nodes() | std::views::filter([](const Node* node) { return !node->is("Constant"); })};
}

Part trivial_part(const Model& model, bool is_for_converter) {
  Model trivial{.ir_version = model.ir_version, .opsets = model.opsets};
  if (opset_version(model.opsets, "") == 0) trivial.opsets.push_back({.version = 13});
  Graph& graph = *trivial.graph;
  graph.name = "trivial";
  const Tensor input = tensor_of(DType::kFloat32, {1, 4}, std::array{1.0, 2.0, 3.0, 4.0});
  for (auto [ends, name] : {std::pair(&graph.inputs, "x"), {&graph.outputs, "y"}})
    ends->emplace_back(&graph.add_value(name))->type = Type::of(input);
  Node& node = graph.add_node(graph.inputs, graph.outputs);
  node.op_type = node.label = is_for_converter ? "Relu" : "Identity";
  return {.inputs = {{"x", input}}, .model = std::make_shared<const Model>(std::move(trivial))};
}

}  // namespace assay::verify
