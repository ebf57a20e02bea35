#include <algorithm>
#include <ranges>

#include "assay/ir/copier.h"
#include "assay/rewrite/rule.h"
#include "assay/tensor/elements.h"

// What is known before the model runs.
namespace assay::rewrite {
namespace {

int64_t bytes_of(const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return dims && type.dtype != DType::kUndefined ? static_cast<int64_t>(byte_size(type.dtype, count_of(*dims))) : 0;
}

bool fold(const Node& node, Patch& p, Sweep& sweep) {
  const Model& model = p.context().model;
  // Engines make integer kernels of these.
  if (node.op_type.ends_with("uantizeLinear") || !node.subgraphs().empty() || interp::is_random(node, model))
    return false;
  interp::Frame frame;
  int64_t freed = 0;
  for (const Value* input : node.dependencies()) {
    const ops::Known known = p.known(input);
    if (!input->is_weight() || !known.elements) return false;
    frame.set(*input, Estimate(known.elements));
    if (p.is_read_once(input)) freed += bytes_of(known.type);
  }
  const auto is_too_large = [&](int64_t bytes) {
    if (node.is("Constant") || bytes - freed <= sweep.settings.fold_limit) return false;
    p.decline("it would add {} to the file, which is over --fold-limit",
              in_short(static_cast<double>(bytes - freed), "B"));
    return true;
  };
  int64_t bytes = 0;
  for (const Value* output : node.outputs()) {
    // A weight is a plain tensor, so it cannot stand for a sequence or an optional.
    const Type type = p.known(output).type;
    if (output != nullptr && (!type.is_tensor() || type.is_optional)) return false;
    bytes += bytes_of(type);
  }
  if (is_too_large(bytes)) return false;
  bytes = 0;
  for (const auto& [output, result] : std::views::zip(node.outputs(), interp::evaluate(node, frame, {model}))) {
    if (output == nullptr) continue;
    if (!result.values.is_array()) return false;
    const Tensor tensor = result.values.dtype() == result.dtype ? result.values : result.rounded();
    bytes += static_cast<int64_t>(tensor.bytes().size());
    p.replace(output, p.weight(tensor));
  }
  return !is_too_large(bytes);
}

bool take_branch(const Node& node, Patch& p, Sweep& /*sweep*/) {
  const Tensor condition = p.known(input_of(node, 0)).elements;
  if (condition.size() != 1) return false;
  const auto branch = attribute_or<std::shared_ptr<Graph>>(
      node, integer_at(condition, 0) != 0 ? "then_branch" : "else_branch", nullptr);
  if (branch == nullptr || branch->outputs.size() != node.outputs().size()) return false;
  Copier copier;
  for (Value* outer : node.dependencies() | std::views::transform([](const Value* v) { return const_cast<Value*>(v); }))
    copier.map(*outer, outer);
  for (const Value* weight : branch->weights) copier.map(*weight, p.weight(weight->weight.tensor, weight->name));
  for (const Node* inner : branch->nodes()) {
    for (const Value* output : inner->outputs()) {
      if (output != nullptr) copier.map(*output, &p.context().add_value(p.graph(), output->name));
    }
    p.adopt(copier.copy_node(p.graph(), *inner));
  }
  for (const auto& [output, result] : std::views::zip(node.outputs(), branch->outputs))
    p.replace(output, copier.copy_of(result));
  return true;
}

const Register kConstantsRules{
    {.name = "fold-constants",
     .doc = "Computes a node whose inputs are all constant. Quantisers and random nodes stay.",
     .propose = fold,
     .rank = 0,
     .skips_check = true},
    {.name = "take-constant-branch",
     .doc = "Puts the branch that an If always takes in its place.",
     .roots = {"If"},
     .propose = take_branch,
     .skips_check = true},
};

}  // namespace
}  // namespace assay::rewrite
