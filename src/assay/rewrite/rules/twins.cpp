#include <algorithm>
#include <ranges>

#include "assay/io/encode.h"
#include "assay/rewrite/rule.h"

// Merges duplicate nodes and duplicate weights.
namespace assay::rewrite {
namespace {

constexpr size_t kHashedBytes = 256;

bool is_defined(const Value* value) { return value != nullptr && (value->producer() != nullptr || value->is_weight()); }

bool share_node(const Node& node, Patch& p, Sweep& sweep) {
  const Model& model = p.context().model;
  // A custom operator may have a state.
  if (!node.subgraphs().empty() || node.is("Constant") || interp::is_random(node, model) ||
      node.op_type == "DequantizeLinear" ||
      (!canonical_domain(node.domain).empty() && !interp::has_own_rule(node, model))) {
    return false;
  }
  std::vector<std::string> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(text("{}", static_cast<const void*>(input)));
  if (is_any_of(node, {"Add", "Mul", "And", "Or", "Equal"})) std::ranges::sort(inputs);
  const std::string key = io::operation_of(node) + join(inputs, " ");
  Value*& first = sweep.seen[key];
  if (first == nullptr || first->producer() == nullptr || first->producer()->op_type != node.op_type ||
      !std::ranges::is_permutation(first->producer()->inputs(), node.inputs()))
    first = node.outputs()[0];
  const Node& twin = *first->producer();
  const auto is_lacking = [](const auto& pair) { return std::get<0>(pair) != nullptr && std::get<1>(pair) == nullptr; };
  const auto pairs = std::views::zip(node.outputs(), twin.outputs());
  if (&twin == &node || std::ranges::any_of(pairs, is_lacking)) return false;
  for (const auto& [own, other] : pairs) p.replace(own, other);
  return true;
}

bool share_weights(const Node& node, Patch& p, Sweep& sweep) {
  std::vector<Value*> inputs = node.inputs();
  for (Value*& input : inputs) {
    const Tensor tensor = p.constant(input);
    if (!tensor) continue;
    const std::string_view bytes = tensor.bytes().view();
    const std::string_view middle = bytes.substr(bytes.size() / 2, kHashedBytes);
    Value*& first = sweep.seen[text("weight {} {}{}", tensor.type_text(), bytes.substr(0, kHashedBytes), middle)];
    if (!is_defined(first)) first = input;
    if (first != input && first->weight.tensor == tensor) input = first;
  }
  if (inputs == node.inputs() || !node.subgraphs().empty() || !canonical_domain(node.domain).empty()) return false;
  for (const auto& [old, by] : std::views::zip(node.outputs(), p.add_like(node, node.op_type, inputs, node.attributes)))
    p.replace(old, by);
  return true;
}

const Register kTwinsRules{
    {.name = "share-nodes",
     .doc =
         "Computes once what several nodes compute from the same inputs. Each DequantizeLinear stays with its reader.",
     .propose = share_node,
     .rank = 8,
     .skips_check = true},
    {.name = "share-weights",
     .doc = "Stores equal weights once.",
     .propose = share_weights,
     .rank = 9,
     .skips_check = true},
};

}  // namespace
}  // namespace assay::rewrite
