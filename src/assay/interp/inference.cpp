#include "assay/interp/inference.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "assay/interp/symbols.h"
#include "assay/ir/labels.h"
#include "assay/ops/op.h"

namespace assay::interp {

using ops::Known;

Inference::Inference(const Model& model, const Types& inputs) {
  for (const Value* input : model.graph->inputs) {
    if (const auto given = inputs.find(input->name); given != inputs.end()) {
      Type& type = (known_[input] = {given->second, {}}).type;
      if (type.kind == Type::Kind::kNone) type = input->type;
      type.is_optional = input->type.is_optional;
    }
  }
  infer_nodes(*model.graph, {.model = model, .bodies = std::make_shared<int64_t>()});
}

Inference::Inference(const Graph& body, const std::vector<Known>& inputs, const Inference* outer,
                     const Setting& setting)
    : outer_(outer) {
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    const Known given = i < inputs.size() ? inputs[i] : Known{.is_left_out = true};
    if (given.is_left_out || given.type.kind != Type::Kind::kUnknown) known_[body.inputs[i]] = given;
  }
  infer_nodes(body, setting);
}

void Inference::infer_nodes(const Graph& graph, const Setting& setting) {
  for (const Value* weight : graph.weights) {
    if (!known_.contains(weight)) add(*weight);
  }
  for (const Node* node : graph.nodes()) add(*node, setting);
}

void Inference::add(const Value& weight) {
  known_[&weight] = {Type::of(weight.weight.tensor), weight.weight.is_missing ? Tensor() : weight.weight.tensor};
}

void Inference::add(const Node& node, const Setting& setting) {
  Dim cost = Dim::unknown();
  try {
    cost = setting.call ? infer(setting.bound(node), setting) : infer(node, setting);
  } catch (const Error& error) {
    if (error.cause() == Cause::kInvalidModel) conflicts_.push_back({&node, error.within(describe(node))});
  }
  costs_[&node] = cost;
}

const Known* Inference::find(const Value& value) const {
  const auto inner = in_subgraphs_.find(&value.graph());
  for (const Values* values : {&known_, inner != in_subgraphs_.end() ? &inner->second : &known_}) {
    if (const auto found = values->find(&value); found != values->end()) return &found->second;
  }
  return outer_ != nullptr ? outer_->find(value) : nullptr;
}

const Type& Inference::type_of(const Value& value) const {
  const Known* found = find(value);
  return found != nullptr ? found->type : value.type;
}

Known Inference::known(const Value* value) const {
  if (value == nullptr) return {.is_left_out = true};
  const Known* found = find(*value);
  return found != nullptr ? *found : Known{value->type, {}};
}

Dim Inference::cost_of(const Node& node) const {
  if (costs_.contains(&node)) return costs_.at(&node);
  return inner_costs_.contains(&node) ? inner_costs_.at(&node) : Dim::unknown();
}

std::vector<Inference::Conflict> Inference::conflicts_in(const Graph& subgraph) const {
  return inner_conflicts_.contains(&subgraph) ? inner_conflicts_.at(&subgraph) : std::vector<Conflict>();
}

Dim Inference::cost() const { return std::ranges::fold_left(costs_ | std::views::values, Dim(), std::plus{}); }

// A branch that is not taken need not fit the shapes, so conflicts in a subgraph are not passed on.
ops::GraphTypes Inference::infer_subgraph(const Graph& graph, const std::vector<Type>& types, const Setting& setting) {
  std::vector<Known> arguments;
  for (const Type& type : types) arguments.push_back({type, {}});
  Inference inner(graph, arguments, this, setting.in_subgraph());
  ops::GraphTypes result{.cost = inner.cost()};
  for (const Value* output : graph.outputs) result.outputs.push_back(inner.type_of(*output));
  for (auto& [each, values] : inner.in_subgraphs_) in_subgraphs_[each] = std::move(values);
  in_subgraphs_[&graph] = std::move(inner.known_);
  // A loop's body is inferred again with wider types, which must not hide what fails in its first round.
  if (inner_conflicts_[&graph].empty()) inner_conflicts_[&graph] = std::move(inner.conflicts_);
  for (auto& [each, conflicts] : inner.inner_conflicts_) inner_conflicts_[each] = std::move(conflicts);
  inner_costs_.merge(inner.costs_);
  inner_costs_.merge(inner.inner_costs_);
  return result;
}

Dim Inference::infer(const Node& node, const Setting& setting) {
  std::vector<Known> inputs;
  for (const Value* input : node.inputs()) inputs.push_back(known(input));
  const ops::Op* op = own_rule(node, setting);
  if (op == nullptr) return infer_call(node, inputs, setting);

  bool can_fold = op->kind != ops::Kind::kSteps && op->kind != ops::Kind::kRandom &&
                  std::ranges::all_of(inputs, [](const Known& input) {
                    return input.is_left_out || (input.elements && is_small(input.type));
                  });
  ops::ShapeContext context(
      node, setting.opset_of(node), std::move(inputs),
      [&](const Graph& graph, const std::vector<Type>& types) { return infer_subgraph(graph, types, setting); });
  bool is_whole = true;
  try {
    op->infer(context);
  } catch (const ops::NotKnown&) {
    is_whole = false;  // What it had set by then holds.
  }

  std::vector<Known> outputs;
  for (size_t i = 0; i < context.output_count(); ++i) {
    outputs.push_back({context.output_type(i)});
    can_fold &= !context.has_output(i) || is_small(context.output_type(i)) || node.is("Constant");
  }
  if (const std::optional<Shape>& sizes = context.output_sizes()) {
    give_sizes(outputs[0], *sizes);
  } else if (is_whole && can_fold) {
    fold(node, setting, outputs);
  } else if (is_whole) {
    follow_sizes(context, setting, outputs);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (context.has_output(i) && outputs[i].type.kind != Type::Kind::kUnknown)
      known_[node.outputs()[i]] = std::move(outputs[i]);
  }
  return is_whole ? ops::cost_of(*op, context) : Dim::unknown();
}

Dim Inference::infer_call(const Node& node, const std::vector<Known>& inputs, const Setting& setting) {
  std::vector<Type> types;
  for (const Known& input : inputs) types.push_back(input.type);
  std::optional<Function> function = function_for(node, types, setting);
  if (!function) return Dim::unknown();
  const Setting in_call = setting.in_call(*std::move(function), node);
  const Graph& body = *in_call.call->function.body;
  const Inference inner(body, inputs, nullptr, in_call);
  if (!inner.conflicts_.empty()) throw Error(inner.conflicts_[0].error);
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Known result = inner.known(body.outputs[i]);
    if (node.outputs()[i] != nullptr && result.type.kind != Type::Kind::kUnknown) known_[node.outputs()[i]] = result;
  }
  return inner.cost();
}

void Inference::fold(const Node& node, const Setting& setting, std::vector<Known>& outputs) const {
  const Attribute* held = node.attribute("value");
  const auto* stored = held != nullptr ? std::get_if<StoredTensor>(&held->content) : nullptr;
  if (stored != nullptr && stored->is_missing) return;
  Frame frame;
  for (const Value* input : node.inputs()) {
    if (input != nullptr) frame.set(*input, Estimate(known(input).elements));
  }
  try {
    for (const auto& [output, result] : std::views::zip(outputs, evaluate(node, frame, setting))) {
      if (result) output.elements = result.values.dtype() == result.dtype ? result.values : result.rounded();
    }
  } catch (const Error& error) {
    if (error.cause() == Cause::kInvalidModel) throw;
  }
}

Types types_of(const TensorMap& tensors) {
  Types types;
  for (const auto& [name, tensor] : tensors) types[name] = Type::of(tensor);
  return types;
}

Types with_named_axes(const Graph& graph, Types given) {
  std::set<std::string> taken;
  for (const auto& value : graph.values()) {
    for (const Dim& size : value->type.shape.value_or(Shape{})) {
      if (!size.is_number()) taken.insert(size.to_text());
    }
  }
  for (const Value* input : graph.required_inputs()) {
    std::optional<Shape>& shape = given.try_emplace(input->name, input->type).first->second.shape;
    if (!shape) continue;
    for (auto [axis, size] : *shape | std::views::enumerate) {
      if (!size.is_unknown()) continue;
      std::string name = text("{}_{}", input->name, axis);
      // An input may be called "0", which makes no name.
      if (Dim::named(name).is_unknown()) name.insert(0, "input_");
      while (!taken.insert(name).second) name += '_';
      size = Dim::named(name);
    }
  }
  return given;
}

}  // namespace assay::interp
