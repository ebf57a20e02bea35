#include "assay/interp/inference.h"

#include <algorithm>

#include "assay/interp/evaluate.h"
#include "assay/ir/labels.h"
#include "assay/ops/op.h"

namespace assay::interp {
namespace {

// Enough for a shape, and cheap to compute.
constexpr int64_t kMostFoldedElements = 64;

bool is_small(const Type& type) {
  const std::optional<Dims> dims = type.dims();
  return dims && count_of(*dims) <= kMostFoldedElements;
}

}  // namespace

Inference::Inference(const Model& model, const std::map<std::string, Type>& inputs) {
  const Graph& graph = *model.graph;
  for (const Value* weight : graph.weights) known_[weight] = {Type::of(weight->weight.tensor), weight->weight.tensor};
  for (const Value* input : graph.inputs) {
    if (const auto given = inputs.find(input->name); given != inputs.end()) known_[input] = {given->second, {}};
  }
  for (const Node* node : graph.nodes()) {
    try {
      infer(*node, model);
    } catch (const ops::NotKnown&) {
      continue;
    } catch (const Error& error) {
      if (error.cause() == Cause::kInvalidModel && !first_conflict_) first_conflict_ = error.within(describe(*node));
    }
  }
}

const Type& Inference::type_of(const Value& value) const {
  const auto found = known_.find(&value);
  return found != known_.end() ? found->second.type : value.type;
}

ops::Known Inference::known(const Value* value) const {
  if (value == nullptr) return {};
  const auto found = known_.find(value);
  return found != known_.end() ? found->second : ops::Known{value->type, {}};
}

void Inference::infer(const Node& node, const Model& model) {
  if (!has_own_rule(node, model)) return;
  const int64_t opset = opset_version(model.opsets, node.domain);
  const ops::Op* op = ops::find_op(node.op_name(), opset);

  std::vector<ops::Known> inputs;
  std::vector<Estimate> elements;
  bool can_fold = true;
  for (const Value* input : node.inputs()) {
    const ops::Known& added = inputs.emplace_back(known(input));
    elements.emplace_back(added.elements);
    can_fold &= input == nullptr || (added.elements && is_small(added.type));
  }
  ops::ShapeContext context(node, opset, std::move(inputs));
  op->infer(context);

  for (size_t i = 0; i < context.output_count(); ++i) {
    if (!context.has_output(i)) continue;
    const Type& type = context.output_type(i);
    const bool has_elements = i == 0 && context.output_elements();
    known_[node.outputs()[i]] = {
        type, has_elements ? context.output_elements().reshaped(type.dims().value_or(Dims{})) : Tensor()};
    can_fold &= is_small(type) || node.is("Constant");
  }
  if (!can_fold) return;
  const std::vector<Estimate> outputs = evaluate(node, std::move(elements), {.model = model});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) continue;
    const Estimate& output = outputs[i];
    known_[node.outputs()[i]].elements = output.values.dtype() == output.dtype ? output.values : output.rounded();
  }
}

std::map<std::string, Type> types_of(const TensorMap& tensors) {
  std::map<std::string, Type> types;
  for (const auto& [name, tensor] : tensors) types[name] = Type::of(tensor);
  return types;
}

}  // namespace assay::interp
