#include "assay/verify/part.h"

#include <algorithm>
#include <unordered_set>

#include "assay/interp/reference.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"

namespace assay::verify {
namespace {

// An axis that is dynamic in the whole model stays so, since an engine's rewrites depend on what it knows.
Type type_in_part(const VerifyContext& context, const Value& value, const Tensor& content) {
  Type type = type_holding(value, content);
  const Type& declared = context.declared_type(value);
  if (context.engine().fixes_shapes || !content.is_array() || !type.shape || !declared.shape ||
      declared.shape->size() != type.shape->size())
    return type;
  for (size_t i = 0; i < type.shape->size(); ++i) {
    if (!(*declared.shape)[i].is_number()) (*type.shape)[i] = (*declared.shape)[i];
  }
  return type;
}

}  // namespace

std::optional<Part> make_part(const VerifyContext& context, Group nodes, std::vector<const Value*> outputs,
                              const TensorMap& known) {
  Part part{.nodes = std::move(nodes), .outputs = std::move(outputs)};
  const std::unordered_set inside(std::from_range, part.nodes);
  for (const Node* node : part.nodes) {
    for (const Value* value : node->dependencies()) {
      if (inside.contains(value->producer())) continue;
      const auto found = known.find(value->name);
      if (found != known.end() && found->second) {
        part.inputs.insert(*found);
      } else if (!is_constant(*value)) {
        return std::nullopt;
      }
    }
  }
  part.model = std::make_shared<const Model>(cut_out(
      context.model, {.nodes = part.nodes,
                      .outputs = part.outputs,
                      .type_of = [&](const Value& value) { return type_in_part(context, value, known.at(value.name)); },
                      .is_overridden = [&](const Value& value) { return part.inputs.contains(value.name); }}));
  return part;
}

std::optional<Part> part_by_reference(const VerifyContext& context, const Group& nodes, const TensorMap& inputs,
                                      std::vector<Tensor>* results) {
  std::vector<const Value*> outputs(std::from_range, nodes.back()->outputs());
  std::erase(outputs, nullptr);
  TensorMap known = inputs;
  for (const Value* output : outputs) known[output->name] = Tensor::none();
  const std::optional<Part> untyped = make_part(context, nodes, outputs, known);
  if (!untyped) return std::nullopt;
  try {
    for (const auto [output, result] :
         std::views::zip(outputs, interp::run_reference(*untyped->model, untyped->inputs))) {
      known[output->name] = result.rounded();
      if (results != nullptr) results->push_back(known[output->name]);
    }
  } catch (const Error& error) {
    if (error.cause() == Cause::kUnavailable) throw;
    return std::nullopt;
  }
  return make_part(context, nodes, outputs, known);
}

std::vector<const Value*> outputs_of(const VerifyContext& context, const Group& group, const TensorMap& known) {
  const std::unordered_set inside(std::from_range, group);
  std::unordered_set<const Value*> read_inside;
  for (const Node* node : group) read_inside.insert_range(node->dependencies());
  const auto is_outside = [&](const Use& use) { return !inside.contains(use.node); };

  std::vector<const Value*> outputs;
  for (const Node* node : group) {
    // Engines give each reader of a quantised value a copy of its own.
    const bool is_copied = is_quantize(*node) || is_dequantize(*node);
    for (const Value* value : node->outputs()) {
      if (value == nullptr || !known.contains(value->name)) continue;
      const bool leaves = std::ranges::any_of(value->uses(), is_outside) && !(is_copied && read_inside.contains(value));
      if (leaves || context.is_output(*value)) outputs.push_back(value);
    }
  }
  return outputs;
}

std::optional<Model> engine_version(const VerifyContext& context, const Part& part) {
  if (context.engine_model.graph == context.model.graph) return *part.model;
  std::map<std::string, Type> types;
  for (const auto* ends : {&part.model->graph->inputs, &part.model->graph->outputs}) {
    for (const Value* value : *ends) types[value->name] = value->type;
  }
  std::vector<const Value*> outputs;
  for (const Value* output : part.outputs) {
    outputs.push_back(context.in_engine_model(*output));
    if (outputs.back() == nullptr) return std::nullopt;
  }
  const auto is_fed = [&](const Value& value) { return part.inputs.contains(value.name); };
  const auto type_of = [&](const Value& value) { return types[value.name]; };
  Model version = cut_out(
      context.engine_model,
      {.nodes = nodes_behind(outputs, is_fed), .outputs = outputs, .type_of = type_of, .is_overridden = is_fed});
  const auto& inputs = version.graph->inputs;
  const bool has_same_inputs =
      inputs.size() == part.inputs.size() && std::ranges::all_of(inputs, [&](const Value* v) { return is_fed(*v); });
  return has_same_inputs ? std::optional(version) : std::nullopt;
}

}  // namespace assay::verify
