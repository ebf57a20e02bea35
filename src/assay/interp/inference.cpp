#include "assay/interp/inference.h"

#include <algorithm>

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
  for (const Value* input : model.graph->inputs) {
    if (const auto given = inputs.find(input->name); given != inputs.end()) {
      Type& type = (known_[input] = {given->second, {}}).type;
      if (type.kind == Type::Kind::kNone) type = input->type;
      type.is_optional = input->type.is_optional;
    }
  }
  infer_nodes(*model.graph, {.model = model, .bodies = std::make_shared<int64_t>()});
}

Inference::Inference(const Graph& body, const std::vector<ops::Known>& inputs, const Inference* outer,
                     const Setting& setting)
    : outer_(outer) {
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const ops::Known given = i < inputs.size() ? inputs[i] : ops::Known{.is_left_out = true};
    if (given.is_left_out || given.type.kind != Type::Kind::kUnknown) known_[body.inputs[i]] = given;
  }
  infer_nodes(body, setting);
}

void Inference::infer_nodes(const Graph& graph, const Setting& setting) {
  for (const Value* weight : graph.weights) {
    known_.emplace(weight, ops::Known{Type::of(weight->weight.tensor), weight->weight.tensor});
  }
  for (const Node* node : graph.nodes()) {
    Dim& cost = costs_[node] = Dim::unknown();
    try {
      cost = setting.call ? infer(setting.bound(*node), setting) : infer(*node, setting);
      cost_ = cost_ + cost;
    } catch (const ops::NotKnown&) {
      cost_ = Dim::unknown();
    } catch (const Error& error) {
      cost_ = Dim::unknown();
      if (error.cause() == Cause::kInvalidModel && !first_conflict_) first_conflict_ = error.within(describe(*node));
    }
  }
}

const Type& Inference::type_of(const Value& value) const {
  const auto found = known_.find(&value);
  return found != known_.end() ? found->second.type : value.type;
}

Dim Inference::cost_of(const Node& node) const { return costs_.at(&node); }

ops::Known Inference::known(const Value* value) const {
  if (value == nullptr) return {.is_left_out = true};
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  return outer_ != nullptr ? outer_->known(value) : ops::Known{value->type, {}};
}

Dim Inference::infer(const Node& node, const Setting& setting) {
  std::vector<ops::Known> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(known(input));
  const ops::Op* op = ops::find_op(node.op_name(), setting.opset_of(node));
  if (op == nullptr || setting.model.function_called_by(node) != nullptr) return infer_call(node, inputs, setting);

  bool can_fold = op->kind != ops::Kind::kSteps && op->kind != ops::Kind::kRandom &&
                  std::ranges::all_of(inputs, [](const ops::Known& input) {
                    return input.is_left_out || (input.elements && is_small(input.type));
                  });
  // A branch that is not taken need not fit the shapes, so conflicts in a subgraph are not passed on.
  const auto infer_subgraph = [&](const Graph& graph, const std::vector<Type>& types) {
    std::vector<ops::Known> arguments;
    for (const Type& type : types) arguments.push_back({type, {}});
    const Inference inner(graph, arguments, this, setting.in_subgraph());
    ops::GraphTypes result{.cost = inner.cost_};
    for (const Value* output : graph.outputs) result.outputs.push_back(inner.known(output).type);
    return result;
  };
  ops::ShapeContext context(node, setting.opset_of(node), std::move(inputs), infer_subgraph);
  op->infer(context);

  for (size_t i = 0; i < context.output_count(); ++i) {
    const Type& type = context.output_type(i);
    if (!context.has_output(i)) continue;
    can_fold &= is_small(type) || node.is("Constant");
    if (type.kind == Type::Kind::kUnknown) continue;
    const bool has_elements = i == 0 && context.output_elements();
    known_[node.outputs()[i]] = {
        type, has_elements ? context.output_elements().reshaped(type.dims().value_or(Dims{})) : Tensor()};
  }
  if (can_fold) fold(node, setting);
  return ops::cost_of(*op, context);
}

Dim Inference::infer_call(const Node& node, const std::vector<ops::Known>& inputs, const Setting& setting) {
  std::vector<Type> types;
  for (const ops::Known& input : inputs) types.push_back(input.type);
  std::optional<Function> function = function_for(node, types, setting);
  if (!function) throw ops::NotKnown();
  const Setting in_call = setting.in_call(*std::move(function), node);
  const Graph& body = *in_call.call->function.body;
  const Inference inner(body, inputs, nullptr, in_call);
  if (inner.first_conflict_) throw Error(*inner.first_conflict_);
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const ops::Known result = inner.known(body.outputs[i]);
    if (node.outputs()[i] != nullptr && result.type.kind != Type::Kind::kUnknown) known_[node.outputs()[i]] = result;
  }
  return inner.cost_;
}

void Inference::fold(const Node& node, const Setting& setting) {
  Frame frame;
  for (const Value* input : node.inputs()) {
    if (input != nullptr) frame.set(*input, Estimate(known(input).elements));
  }
  const std::vector<Estimate> outputs = evaluate(node, frame, setting);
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
