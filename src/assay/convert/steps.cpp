#include "assay/convert/steps.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "assay/io/schemas.h"
#include "assay/ir/functions.h"
#include "assay/tensor/elements.h"

namespace assay::conversion {
namespace {

// Whether the value selects the behaviour that the operator had before the attribute existed, so it can be dropped.
bool has_legacy_default(const Attribute& attribute) {
  const std::string& name = attribute.name;
  if (name == "seed" || name == "stash_type" || name == "round_mode" || name == "precision") return true;
  if (const auto* number = std::get_if<int64_t>(&attribute.content)) {
    if (name.ends_with("_window_size")) return *number == -1;
    constexpr std::array kOnes{"dilation", "largest", "saturate", "sorted", "spatial"};
    return *number == (std::ranges::contains(kOnes, name) ? 1 : 0);
  }
  if (const auto* list = std::get_if<Dims>(&attribute.content))
    return name == "dilations" && std::ranges::all_of(*list, [](int64_t each) { return each == 1; });
  const auto* word = std::get_if<std::string>(&attribute.content);
  return word != nullptr && (*word == "none" || *word == "stretch" || *word == "DCR");
}

// The first value whose type the schema does not allow at its position, or null.
const Value* first_with_unsupported_type(const Values& values, const std::vector<io::Schema::Formal>& formals,
                                         const rewrite::Patch& patch) {
  for (size_t i = 0; i < values.size() && !formals.empty(); ++i) {
    const std::vector<DType>& types = formals[std::min(i, formals.size() - 1)].types;
    const DType dtype = patch.dtype(values[i]);
    if (dtype != DType::kUndefined && !types.empty() && !std::ranges::contains(types, dtype)) return values[i];
  }
  return nullptr;
}

}  // namespace

void Step::set_input(size_t index, Value* value) {
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = value;
}

const Attribute* Step::find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

void Step::erase(std::string_view name) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

void Step::set(Attribute attribute) {
  erase(attribute.name);
  attributes.push_back(std::move(attribute));
}

Values Writer::write(Step step, int64_t from) {
  const int64_t to = patch.opset();
  if (std::optional<Values> outputs = adapt(*this, step, from)) return *outputs;
  const io::Schema* schema = io::find_schema(step.op_type, to);
  const Value* misfit = schema != nullptr ? first_with_unsupported_type(step.inputs, schema->inputs, patch) : nullptr;
  if (schema == nullptr || misfit != nullptr) {
    if (std::optional<Values> outputs = decompose(*this, step)) return *outputs;
    if (misfit != nullptr) unsupported("in opset {}, {} does not take {}", to, step.op_type, patch.dtype(misfit));
    return write_body(
        step, from,
        text("opset {} has no {}, which came with opset {}", to, step.op_type, io::first_opset_with(step.op_type)));
  }
  const auto is_foreign = [&](const Attribute& each) { return !std::ranges::contains(schema->attributes, each.name); };
  for (const Attribute& each : step.attributes) {
    if (is_foreign(each) && !has_legacy_default(each))
      return write_body(step, from, text("in opset {}, {} has no attribute {}", to, step.op_type, each.name));
  }
  std::erase_if(step.attributes, is_foreign);
  Values outputs = patch.add_like(root_, step.op_type, step.inputs, step.attributes, step.outputs);
  if (const Value* output = first_with_unsupported_type(outputs, schema->outputs, patch))
    unsupported("in opset {}, {} does not give {}", to, step.op_type, patch.dtype(output));
  return outputs;
}

Values Writer::write_body(const Step& step, int64_t from, const std::string& lack) {
  Graph scratch;
  Values formals;
  std::vector<Type> types;
  for (const Value* input : step.inputs) {
    formals.push_back(input != nullptr ? &scratch.add_value("x") : nullptr);
    types.push_back(patch.known(input).type);
  }
  Values results(step.outputs);
  for (Value*& result : results) result = &scratch.add_value("y");
  Node& caller = scratch.add_node(formals, results);
  caller.op_type = step.op_type;
  caller.attributes = step.attributes;
  const std::optional<Function> function = io::standard_function(caller, from, types);
  const auto has_subgraphs = [](const Node* node) { return !node->subgraphs().empty(); };
  if (!function || std::ranges::any_of(function->body->nodes(), has_subgraphs)) unsupported("{}", lack);

  std::unordered_map<const Value*, Value*> own;
  for (const auto& [formal, given] : std::views::zip(function->body->inputs, step.inputs)) own[formal] = given;
  const auto own_values = [&](const Values& values) {
    return Values(std::from_range, values | std::views::transform([&](const Value* value) { return own[value]; }));
  };
  for (const Node* node : function->body->nodes()) {
    const Step inner{node->op_type, own_values(node->inputs()), bind_attributes(*node, caller, *function),
                     node->outputs().size()};
    for (const auto& [formal, made] :
         std::views::zip(node->outputs(), write(inner, opset_version(function->opsets, "")))) {
      if (formal != nullptr) own[formal] = made;
    }
  }
  return own_values(function->body->outputs);
}

Value* Writer::operator()(const std::string& op_type, Values inputs, std::vector<Attribute> attributes) {
  constexpr int64_t kOwnOpset = 13;
  return write({op_type, std::move(inputs), std::move(attributes)}, kOwnOpset).at(0);
}

Tensor Writer::constant(const Step& step, size_t input) const {
  const Tensor elements = patch.known(step.input(input)).elements;
  if (!elements) unsupported("in opset {}, input {} of {} must be constant", patch.opset(), input, step.op_type);
  return elements;
}

int64_t Writer::rank(const Value* value) const {
  if (patch.rank(value) < 0) unsupported("the rank of its input is not known");
  return patch.rank(value);
}

Value* Writer::number(const Value* like, double value) {
  if (patch.dtype(like) == DType::kUndefined) unsupported("the type of its input is not known");
  return patch.number(patch.dtype(like), value);
}

Value* Writer::cast(Value* value, DType dtype) {
  if (dtype == DType::kUndefined) unsupported("the type of its input is not known");
  if (patch.dtype(value) == dtype) return value;
  return (*this)("Cast", {value}, {{"to", int64_t{std::to_underlying(dtype)}}});
}

}  // namespace assay::conversion
