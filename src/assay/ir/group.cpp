#include "assay/ir/group.h"

#include <algorithm>

#include "assay/base/text.h"
#include "assay/ir/labels.h"
#include "assay/ir/scopes.h"

namespace assay {
namespace {

constexpr int64_t kMostStepsCarried = 32;
constexpr size_t kLongestChainShown = 4;

}  // namespace

bool is_quantize(const Node& node) { return node.op_type == "QuantizeLinear"; }
bool is_dequantize(const Node& node) { return node.op_type == "DequantizeLinear"; }

bool has_quantizers(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(),
                             [](const Node* node) { return is_quantize(*node) || is_dequantize(*node); });
}

bool is_within_integer_kernel(const Value& value) {
  if (value.producer() == nullptr || value.uses().empty() || std::ranges::contains(value.graph().outputs, &value))
    return false;
  const auto is_quantized = [](const Use& use) {
    const bool clamps = (use.node->is("Relu") || use.node->is("Clip")) && !use.node->outputs().empty() &&
                        use.node->outputs()[0] != nullptr && is_within_integer_kernel(*use.node->outputs()[0]);
    return use.index == 0 && (is_quantize(*use.node) || clamps);
  };
  return is_dequantize(*value.producer()) || std::ranges::all_of(value.uses(), is_quantized);
}

bool is_in_integer_kernel(const Node& node) {
  const auto is_inner = [](const Value* value) { return value != nullptr && is_within_integer_kernel(*value); };
  if (node.inputs().empty() || node.outputs().empty() || !node.subgraphs().empty()) return false;
  const Value* first = node.inputs()[0];
  if (is_quantize(node))
    return is_inner(first) && (is_dequantize(*first->producer()) || is_in_integer_kernel(*first->producer()));
  if (!std::ranges::all_of(node.outputs(), is_inner)) return false;
  if (is_dequantize(node)) {
    return std::ranges::all_of(node.outputs()[0]->uses(), [](const Use& use) {
      return !is_dequantize(*use.node) && is_in_integer_kernel(*use.node);
    });
  }
  const auto is_dequantized = [](const Value* value) {
    return value->producer() != nullptr && is_dequantize(*value->producer());
  };
  if (first == nullptr || first->producer() == nullptr) return false;
  if ((node.is("Relu") || node.is("Clip")) && is_inner(first) && !is_dequantized(first))
    return is_in_integer_kernel(*first->producer());
  // Its other inputs may be settings, such as a shape or axes, which are constants or no floats.
  return is_dequantized(first) && std::ranges::all_of(node.inputs(), [&](const Value* value) {
           return value == nullptr || is_dequantized(value) || value->constant() != nullptr || node.is("Reshape") ||
                  node.is("Gather");
         });
}

Group steps_of(const Group& group) {
  Group steps = group;
  std::erase_if(steps, [](const Node* node) { return is_quantize(*node) || is_dequantize(*node); });
  return steps.empty() ? group : steps;
}

Group with_inner_nodes(std::span<const Node* const> nodes) {
  Group all(std::from_range, nodes);
  for (const Node* node : nodes) {
    for (Graph* body : node->subgraphs()) all.append_range(all_nodes(*body));
  }
  return all;
}

bool is_short(const Group& group) { return std::ssize(steps_of(group)) <= kMostStepsCarried; }

std::string subject_of(const Group& group) {
  if (group.size() == 1) return describe(*group[0]);
  if (const Group steps = steps_of(group); steps.size() + 1 < group.size()) {
    return text("{} with its {} quantisers", subject_of(steps), group.size() - steps.size());
  }
  const auto is_unlinked = [](const Node* first, const Node* next) {
    return !std::ranges::contains(next->dependencies(), first, &Value::producer);
  };
  const bool is_chain =
      group.size() <= kLongestChainShown && std::ranges::adjacent_find(group, is_unlinked) == group.end();
  return is_chain ? join(labels_of(group), " -> ") : text("the group {}", abridge(labels_of(group)));
}

}  // namespace assay
