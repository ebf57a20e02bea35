#include "assay/convert/decoding.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/image.h"
#include "assay/interp/evaluate.h"
#include "assay/interp/inference.h"
#include "assay/ir/downstream.h"

namespace assay::conversion {
namespace {

// YOLO takes the mean of a distribution over a few distances with a Conv of fixed weights.
bool takes_expectation(const Node& node, const Model& model) {
  constexpr int64_t kMostBins = 64;
  const Tensor* weight =
      node.inputs().size() > 1 && node.inputs()[1] != nullptr ? node.inputs()[1]->constant() : nullptr;
  if (weight == nullptr || weight->size() > kMostBins || node.inputs()[0] == nullptr) return false;
  const Node* before = node.inputs()[0]->producer();
  while (before != nullptr && interp::only_moves(*before, model) && !before->inputs().empty() &&
         before->inputs()[0] != nullptr)
    before = before->inputs()[0]->producer();
  return before != nullptr && before->is("Softmax");
}

bool is_weighted_layer(const Node& node, const Model& model) {
  return (node.is("Conv") || node.is("ConvTranspose") || node.is("Gemm") || node.is("MatMul")) &&
         !takes_expectation(node, model);
}

bool suppresses(const Node& node) {
  const auto is_nms = [](const Node* each) { return each->is("NonMaxSuppression") || each->op_type.contains("NMS"); };
  return is_nms(&node) || std::ranges::any_of(node.subgraphs(), [&](Graph* inner) {
           return std::ranges::any_of(all_nodes(*inner), is_nms);
         });
}

// Whether a Concat puts the four numbers of a box before its scores, for many candidates.
bool joins_boxes(const Node& node, const interp::Inference& types) {
  if (!node.is("Concat") || node.inputs().size() < 2) return false;
  const auto width = [&](size_t input) {
    const Shape shape = types.known(node.inputs()[input]).type.shape.value_or(Shape{});
    const int64_t axis = node.integer_or("axis", 0) + (node.integer_or("axis", 0) < 0 ? std::ssize(shape) : 0);
    return shape.size() >= 3 && axis > 0 && axis < std::ssize(shape) && shape[axis].is_number() ? shape[axis].value()
                                                                                                : 0;
  };
  return width(0) == 4 || (node.inputs().size() > 2 && width(0) == 2 && width(1) == 2);
}

}  // namespace

std::set<const Node*> decoding_nodes(const Model& model) {
  const Graph& graph = *model.graph;
  if (std::ranges::none_of(graph.required_inputs(),
                           [](const Value* input) { return inputs::ImageAxes::of(input->type).has_value(); }))
    return {};
  const auto is_layer = [&](const Node& node) { return is_weighted_layer(node, model); };
  const auto after_layers = values_after(graph, is_layer);
  const auto after_nms = values_after(graph, suppresses);
  const auto gives_any = [](const Node& node, const auto& values) {
    return std::ranges::any_of(node.outputs(),
                               [&](const Value* output) { return output != nullptr && values.contains(output); });
  };

  // Going backwards, a node decodes if it follows the NMS, or if all that read it decode and it is no layer.
  std::set<const Node*> decoding;
  std::unordered_set<const Value*> read_by_others;
  for (const Node* node : graph.nodes() | std::views::reverse) {
    const bool is_tail = !gives_any(*node, read_by_others) && !is_layer(*node) && gives_any(*node, after_layers);
    if (is_tail || gives_any(*node, after_nms)) {
      decoding.insert(node);
    } else {
      read_by_others.insert_range(node->dependencies());
    }
  }
  const interp::Inference types(model, interp::with_named_axes(graph));
  const auto holds_boxes = [&](const Value* output) {
    const Shape shape = types.known(output).type.shape.value_or(Shape{});
    return shape.size() == 3 && shape.back() == 4 && graph.outputs.size() > 1;
  };
  if (after_nms.empty() && std::ranges::none_of(graph.outputs, holds_boxes) &&
      std::ranges::none_of(decoding, [&](const Node* node) { return joins_boxes(*node, types); }))
    return {};
  for (const Node* node : std::set(decoding)) {
    for (Graph* inner : node->subgraphs()) decoding.insert_range(all_nodes(*inner));
  }
  return decoding;
}

}  // namespace assay::conversion
