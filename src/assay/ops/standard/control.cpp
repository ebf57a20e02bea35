#include <algorithm>
#include <ranges>

#include "assay/ops/op.h"
#include "assay/tensor/elements.h"

// If, Loop and SequenceMap.
namespace assay::ops {
namespace {

void require_outputs(const ShapeContext& c, const Graph& body, size_t extra) {
  if (body.outputs.size() == c.output_count() + extra) return;
  invalid_model("its subgraph has {}, where it needs {}", counted(std::ssize(body.outputs), "output"),
                c.output_count() + extra);
}

void set_outputs(EvalContext& c, std::vector<Estimate> outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) c.set_output(std::move(outputs[i]), i);
}

const Graph& branch(ShapeContext& c, bool condition) {
  const Graph& graph = c.graph(condition ? "then_branch" : "else_branch");
  require_outputs(c, graph, 0);
  return graph;
}

// With an unknown condition, the cost is that of the dearer branch.
void infer_if(ShapeContext& c) {
  const std::optional<GraphTypes> if_true = c.infer_graph(branch(c, true), {});
  const std::optional<GraphTypes> if_false = c.infer_graph(branch(c, false), {});
  if (!if_true || !if_false) return;
  const bool is_known = c.knows_elements(0);
  const GraphTypes& a = !is_known || c.input_integer(0) != 0 ? *if_true : *if_false;
  const GraphTypes& b = is_known ? a : *if_false;
  for (size_t i = 0; i < c.output_count(); ++i) c.set_type(either(a.outputs[i], b.outputs[i]), i);
  const Dim excess = a.cost - b.cost;
  c.set_cost(!excess.is_number() && !is_known ? Dim::unknown()
                                              : (excess.is_number() && excess.value() < 0 ? b : a).cost);
}

void evaluate_if(EvalContext& c) { set_outputs(c, c.run_graph(branch(c, c.input_integer(0) != 0), {})); }

size_t carried_count(const ShapeContext& c) { return std::max<size_t>(c.input_count(), 2) - 2; }

// A carried value may change its shape from round to round. What the first round changes is taken as unknown.
void infer_loop(ShapeContext& c) {
  const Graph& body = c.graph("body");
  require_outputs(c, body, 1);
  const size_t carried = carried_count(c);
  if (c.output_count() < carried) invalid_model("it has fewer outputs than it carries values");
  std::vector<Type> inputs{Type::tensor(DType::kInt64, Shape{}), Type::tensor(DType::kBool, Shape{})};
  for (size_t i = 0; i < carried; ++i) inputs.push_back(c.type(i + 2));
  std::optional<GraphTypes> round;
  for (std::vector<Type> before; before != inputs;) {
    before = inputs;
    round = c.infer_graph(body, inputs);
    if (!round) return;
    for (size_t i = 0; i < carried; ++i) inputs[i + 2] = either(inputs[i + 2], round->outputs[i + 1]);
  }
  if (!round) return;
  const bool is_counted = c.has_input(0) && c.type(0).dims() && !c.has_input(1);
  const Dim rounds = is_counted ? larger(product(c.input_sizes(0)), 0) : Dim::unknown();
  for (size_t i = 0; i < c.output_count(); ++i) {
    Type type = i < carried ? inputs[i + 2] : round->outputs[i + 1];
    if (i >= carried && type.shape) type.shape->insert(type.shape->begin(), rounds);
    c.set_type(type, i);
  }
  c.set_cost(rounds * round->cost);
}

// After no round, only the body's declaration says what was not collected.
Estimate nothing_collected(const Type& declared) {
  if (declared.dtype == DType::kUndefined) unsupported("it runs no round, and its body does not declare its types");
  Dims dims{0};
  for (const Dim& dim : declared.shape.value_or(Shape{})) dims.push_back(dim.is_number() ? dim.value() : 0);
  return Estimate(Tensor::zeros(declared.dtype, dims));
}

bool holds(const Estimate& condition) {
  if (!condition.values.is_array() || condition.values.size() != 1) invalid_model("its condition must be one boolean");
  return integer_at(condition.values, 0) != 0;
}

// Without a condition as input, that of the body is ignored.
void evaluate_loop(EvalContext& c) {
  const Graph& body = c.graph("body");
  const size_t carried = carried_count(c);
  const int64_t most = c.has_input(0) ? c.input_integer(0) : INT64_MAX;
  std::vector<Estimate> state{c.has_input(1) ? c.input(1) : Estimate(scalar_of(DType::kBool, 1))};
  for (size_t i = 0; i < carried; ++i) state.push_back(c.input(i + 2));
  // Exporters declare the round's number as a scalar or as a vector of one.
  const Dims counter(body.inputs[0]->type.shape.value_or(Shape{}).size(), 1);

  std::vector<std::vector<Estimate>> collected(c.output_count() - carried);
  for (int64_t round = 0; round < most && (!c.has_input(1) || holds(state[0])); ++round) {
    state.insert(state.begin(), Estimate(tensor_of(DType::kInt64, counter, Dims{round})));
    state = c.run_graph(body, std::move(state));
    for (size_t i = 0; i < collected.size(); ++i) collected[i].push_back(std::move(state[1 + carried + i]));
    state.resize(1 + carried);
  }
  state.erase(state.begin());
  for (const std::vector<Estimate>& parts : collected) {
    state.push_back(parts.empty() ? nothing_collected(body.outputs[state.size() + 1]->type) : stack(parts, 0));
  }
  set_outputs(c, std::move(state));
}

void infer_map(ShapeContext& c) {
  const Graph& body = c.graph("body");
  require_outputs(c, body, 0);
  if (c.type(0).kind != Type::Kind::kUnknown && !c.type(0).is_sequence()) invalid_model("input 0 must be a sequence");
  std::vector<Type> inputs;
  for (size_t i = 0; i < c.input_count(); ++i) inputs.push_back(Type::tensor(c.type(i).dtype, c.type(i).shape));
  const std::optional<GraphTypes> each = c.infer_graph(body, inputs);
  for (size_t i = 0; each && i < c.output_count(); ++i) {
    c.set_type(Type::sequence(each->outputs[i].dtype, each->outputs[i].shape), i);
  }
  c.set_cost(Dim::unknown());
}

// The body gets one tensor of each sequence at a time, and all of any other input.
void evaluate_map(EvalContext& c) {
  const Graph& body = c.graph("body");
  const int64_t length = c.input(0).values.size();
  std::vector<std::vector<Estimate>> collected(c.output_count());
  for (int64_t at = 0; at < length; ++at) {
    std::vector<Estimate> inputs = c.inputs();
    for (Estimate& input : inputs) {
      if (!input.values.is_sequence()) continue;
      if (input.values.size() != length) invalid_model("its sequences differ in length");
      input = input.item(at);
    }
    for (auto [parts, output] : std::views::zip(collected, c.run_graph(body, std::move(inputs)))) {
      if (!output.values.is_array()) invalid_model("its body must give tensors");
      parts.push_back(output);
    }
  }
  for (size_t i = 0; i < collected.size(); ++i) {
    c.set_output(Estimate::sequence_of(length > 0 ? collected[i][0].dtype : body.outputs[i]->type.dtype, collected[i]),
                 i);
  }
}

const Register kControlOps{Kind::kSteps,
                           {
                               {.name = "If", .infer = infer_if, .evaluate = evaluate_if},
                               {.name = "Loop", .infer = infer_loop, .evaluate = evaluate_loop},
                               {.name = "SequenceMap", .since = 17, .infer = infer_map, .evaluate = evaluate_map},
                           }};

}  // namespace
}  // namespace assay::ops
