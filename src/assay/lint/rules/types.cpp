#include <algorithm>
#include <set>

#include "assay/io/schemas.h"
#include "assay/ir/labels.h"
#include "assay/lint/rule.h"
#include "assay/lint/subgraphs.h"

// Whether the tensors' types and shapes fit the nodes that read them, and what the file says of them.
namespace assay::lint {
namespace {

std::string type_problem(const Check& c, const Node& node) {
  const io::Schema* schema = canonical_domain(node.domain).empty() ? io::find_schema(node.op_type, c.opset()) : nullptr;
  if (schema == nullptr || schema->inputs.empty()) return {};
  std::map<std::string, size_t> first_with;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const DType dtype = c.dtype(node, i);
    const io::Schema::Formal& formal = schema->inputs[std::min(i, schema->inputs.size() - 1)];
    if (dtype == DType::kUndefined || formal.types.empty()) continue;
    if (!std::ranges::contains(formal.types, dtype)) {
      std::vector<std::string> names;
      for (const DType allowed : formal.types) names.emplace_back(name_of(allowed));
      return text("its input {} is {}, and in opset {} must be one of {}", formal.name, dtype, c.opset(),
                  join(names, ", "));
    }
    const size_t first = first_with.emplace(formal.constraint, i).first->second;
    if (!formal.constraint.empty() && c.dtype(node, first) != dtype)
      return text("its inputs {} and {} must have one type, but are {} and {}", first, i, c.dtype(node, first), dtype);
  }
  return {};
}

std::string inputs_of(const Check& c, const Node& node) {
  std::vector<std::string> inputs;
  for (const Value* input : node.inputs()) {
    if (input != nullptr) inputs.push_back(text("{} {}", input->name, c.types.type_of(*input).to_text()));
  }
  return "it reads " + abridge(inputs);
}

void check_types(Check& c) {
  for (const Node* node : c.nodes) {
    if (const std::string problem = type_problem(c, *node); !problem.empty()) {
      c.report(*node, Severity::kError, problem,
               "put a Cast before it; a conversion to float16 that left some nodes out is the usual cause",
               {inputs_of(c, *node)});
    }
  }
}

void check_shapes(Check& c) {
  std::set<std::string_view> invalid;
  for (const auto& [node, problem] : c.checker_errors.nodes) invalid.insert(node->label);
  const auto report = [&](const interp::Inference::Conflict& conflict, Severity severity, const std::string& help) {
    const Node& node = *conflict.node;
    if (invalid.contains(node.label) || !type_problem(c, node).empty()) return;
    c.report(node, severity, std::string(conflict.error.what()).substr(describe(node).size() + 2), help,
             {inputs_of(c, node)});
  };
  const Conflicts conflicts = conflicts_at_any_depth(*c.model.graph, c.types);
  for (const auto& each : conflicts.certain)
    report(each, Severity::kError, "the node cannot run as ONNX defines it; export the model again, or mend the node");
  for (const auto& each : conflicts.in_one_branch)
    report(each, Severity::kWarning,
           "the model fails whenever this branch is taken; export it again, or mend the node");
}

bool contradicts(const Type& declared, const Type& real) {
  if (declared.kind == Type::Kind::kUnknown || real.kind == Type::Kind::kUnknown) return false;
  if (!real.is_tensor() || !declared.is_tensor()) return real.is_tensor() != declared.is_tensor();
  if (declared.dtype != real.dtype && declared.dtype != DType::kUndefined && real.dtype != DType::kUndefined)
    return true;
  return declared.shape && real.shape && !may_be_equal(*declared.shape, *real.shape);
}

// "len" for an axis of len+1. An engine that reuses the buffers of tensors with one declared shape then overruns one.
bool is_off_by_a_number(const Type& declared, const Type& real) {
  if (!declared.shape || !real.shape || declared.shape->size() != real.shape->size()) return false;
  return !std::ranges::equal(*declared.shape, *real.shape,
                             [](const Dim& a, const Dim& b) { return !(a - b).is_number() || a == b; });
}

// In a subgraph only the element types count, since its shapes may change with the round or the branch.
std::vector<Value*> misdeclared(const Model& model, const interp::Inference& types) {
  std::vector<Value*> values;
  const std::set<const Value*> outputs(std::from_range, model.graph->outputs);
  for (const auto& value : model.graph->values()) {
    const Type& real = types.type_of(*value);
    if (contradicts(value->type, real) || (!outputs.contains(value.get()) && is_off_by_a_number(value->type, real)))
      values.push_back(value.get());
  }
  for_each_graph(*model.graph, [&](const Graph& graph) {
    for (const auto& value : graph.values()) {
      const Type& real = types.type_of(*value);
      if (&graph != model.graph.get() && real.is_tensor() && value->type.is_tensor() &&
          contradicts(value->type, Type::tensor(real.dtype)))
        values.push_back(value.get());
    }
  });
  return values;
}

void check_declarations(Check& c) {
  // With sizes that --shape gives, the file need not agree.
  const interp::Inference own(c.file, {});
  const std::set<const Value*> outputs(std::from_range, c.file.graph->outputs);
  Finding inner{.help = "they are left from before an edit, and an engine may trust them; --fix corrects them"};
  for (const Value* value : misdeclared(c.file, own)) {
    const std::string problem =
        text("\"{}\" is declared as {}, but is {}", value->name, value->type.to_text(), own.type_of(*value).to_text());
    if (outputs.contains(value)) {
      c.report({.tensor = value->name, .message = "the output " + problem, .help = "declare it as what it is"});
      continue;
    }
    if (value->producer() != nullptr) inner.nodes.push_back(value->producer()->label);
    if (inner.tensor.empty()) inner.tensor = value->name;
    inner.details.push_back(problem);
  }
  if (inner.details.empty()) return;
  inner.message = text("the file has the wrong type or shape for {}", counted(std::ssize(inner.details), "tensor"));
  inner.details.resize(std::min<size_t>(inner.details.size(), 3));
  c.report(inner);
}

// The types of graph inputs and outputs are left unchanged, since callers depend on them.
void correct_declarations(Model& model) {
  const interp::Inference types(model, {});
  std::set<const Value*> ends(std::from_range, model.graph->inputs);
  ends.insert_range(model.graph->outputs);
  for (Value* value : misdeclared(model, types)) {
    if (!ends.contains(value)) value->type = types.type_of(*value);
  }
}

const Register kTypesRules{
    {.rule = Rule::kTypeConflict, .check = check_types},
    {.rule = Rule::kShapeConflict, .check = check_shapes},
    {.rule = Rule::kWrongDeclaration, .check = check_declarations, .fix = correct_declarations},
};

}  // namespace
}  // namespace assay::lint
