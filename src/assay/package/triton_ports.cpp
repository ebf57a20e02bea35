#include <algorithm>
#include <ranges>
#include <set>

#include "assay/interp/inference.h"
#include "assay/ir/copier.h"
#include "assay/package/parts.h"
#include "assay/serve/signature.h"
#include "assay/tensor/elements.h"

// Triton's backends load a model only if config.pbtxt has the shapes that their engine finds for it. The copy of the
// model that is made here declares such shapes. It computes the same values, and its tensors keep their names.
namespace assay::package {
namespace {

bool is_scalar_type(const Type& type) { return type.is_tensor() && type.shape && type.shape->empty(); }

// Adds nodes at the edge of a graph.
class PortEditor {
 public:
  explicit PortEditor(Model& model) : model_(model), graph_(*model.graph) {
    for_each_graph(graph_, [&](const Graph& graph) {
      for (const auto& value : graph.values()) names_.insert(value->name);
    });
  }

  // The scalar input becomes one of the shape [1].
  void widen_input(Value& inner) {
    Value& outer = take_over(inner);
    outer.type.shape = Shape{1};
    std::ranges::replace(graph_.inputs, &inner, &outer);
    std::vector<Node*> order = graph_.nodes();
    order.insert(order.begin(), &add("Squeeze", {&outer}, inner));
    graph_.reorder(std::move(order));
  }

  void widen_output(Value& inner) {
    Value& shape = fresh();
    const Tensor one = tensor_of(DType::kInt64, {1}, std::span<const int64_t>(Dims{1}));
    add("Constant", {}, shape).attributes.push_back({.name = "value", .content = StoredTensor{one}});
    Value& outer = take_over(inner);
    outer.type.shape = Shape{1};
    add("Reshape", {&inner, &shape}, outer);
  }

  // Reshapes the output to its own shape, negated twice. An engine's bounds on sizes do not pass through Neg.
  void hide_bounds(Value& inner) {
    Value* shape = &inner;
    for (const char* op : {"Shape", "Neg", "Neg"}) shape = add(op, {shape}, fresh()).outputs()[0];
    add("Reshape", {&inner, shape}, take_over(inner));
  }

 private:
  std::string unused_name() {
    std::string name;
    while (name.empty() || !names_.insert(name).second) name = text("triton_{}", count_++);
    return name;
  }

  Value& fresh() { return graph_.add_value(unused_name()); }

  // A new value gets the name and the type of `inner`, and its place among the outputs.
  Value& take_over(Value& inner) {
    Value& outer = graph_.add_value(std::exchange(inner.name, unused_name()));
    outer.type = inner.type;
    std::ranges::replace(graph_.outputs, &inner, &outer);
    return outer;
  }

  Node& add(const char* op, std::vector<Value*> inputs, Value& output) {
    constexpr int64_t kOpset = 13;  // for a model that has only operators of other domains
    if (opset_version(model_.opsets, "") == 0) model_.opsets.push_back({.version = kOpset});
    Node& node = graph_.add_node(std::move(inputs), {&output});
    node.op_type = op;
    return node;
  }

  Model& model_;
  Graph& graph_;
  std::set<std::string> names_;
  int64_t count_ = 0;
};

// An engine merges the declared shape with the one that it infers, so the file must declare each size that follows
// from the graph. Returns whether a declared size was wrong.
bool declare_shape(Type& declared, const Type& inferred, bool is_batched) {
  if (!inferred.is_tensor() || !inferred.shape) return false;
  const Shape old = declared.shape.value_or(Shape());
  const bool has_rank = declared.shape && old.size() == inferred.shape->size();
  bool was_wrong = declared.shape && !has_rank;
  Shape shape = has_rank ? old : Shape(inferred.shape->size(), Dim::unknown());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim size = is_batched && axis == 0 ? Dim::unknown() : (*inferred.shape)[axis];
    if (!size.is_number() && !(is_batched && axis == 0 && shape[axis].is_number())) continue;
    was_wrong |= shape[axis].is_number() && shape[axis] != size;
    shape[axis] = size;
  }
  declared = Type::tensor(inferred.dtype, shape);
  return was_wrong;
}

// Where a size does not follow from the graph, an engine believes the file's declaration of that inner tensor, and so
// does the inference from here on. Returns whether the file gives a number for a size that varies.
bool adopt_inner_declarations(const Model& model, interp::Inference& inference) {
  const interp::Setting setting{.model = model, .bodies = std::make_shared<int64_t>()};
  bool is_stale = false;
  for (const Node* node : model.graph->nodes()) {
    inference.add(*node, setting);
    for (const Value* value : node->outputs()) {
      if (value == nullptr || !value->type.shape) continue;
      ops::Known known = inference.known(value);
      Shape shape = known.type.shape.value_or(*value->type.shape);
      if (shape.size() != value->type.shape->size()) continue;
      for (auto [size, declared] : std::views::zip(shape, *value->type.shape)) {
        if (size.is_unknown() && declared.is_number()) size = declared;
        is_stale |= declared.is_number() && size != declared;
      }
      known.type.shape = shape;
      inference.set(*value, std::move(known));
    }
  }
  return is_stale;
}

// The outputs with a dynamic axis that is not simply one of an input.
std::vector<Value*> outputs_of_computed_size(const Graph& graph, const interp::Inference& inference) {
  Shape given;
  for (const Value* input : graph.inputs) given.append_range(inference.type_of(*input).shape.value_or(Shape()));
  const auto is_plain = [&](const Dim& size) {
    return size.is_number() || std::ranges::any_of(given, [&](const Dim& each) { return is_same(each, size); });
  };
  std::vector<Value*> computed;
  for (Value* output : graph.outputs) {
    const Type& type = inference.type_of(*output);
    if (output->producer() == nullptr || !type.is_tensor() || std::ranges::contains(computed, output)) continue;
    if (!type.shape || !std::ranges::all_of(*type.shape, is_plain)) computed.push_back(output);
  }
  return computed;
}

void declare_outputs(const Model& model, interp::Inference& inference, bool is_batched) {
  bool is_stale = adopt_inner_declarations(model, inference);
  for (Value* output : model.graph->outputs) {
    if (output->producer() != nullptr) is_stale |= declare_shape(output->type, inference.type_of(*output), is_batched);
  }
  // The engine would carry a wrong size of an inner tensor on to the outputs.
  if (is_stale) std::erase_if(model.graph->described, [](const Value* value) { return value->producer() != nullptr; });
}

void require_accepted(const serve::Port& port, const engines::Spec& spec) {
  const engines::TritonBackend& backend = triton_backend_of(spec);
  const std::string help = "`--for k8s` and `--for docker` serve the model as it is";
  if (std::ranges::contains(backend.lacked_types, port.dtype)) {
    throw Error(Cause::kUnsupported,
                text("\"{}\" is {}, and Triton's backend for {} has no such inputs or outputs", port.name,
                     name_of(port.dtype), spec.name),
                help);
  }
  if (!port.dims) return;
  if (std::ranges::contains(*port.dims, 0))
    throw Error(Cause::kUnsupported, text("\"{}\" has an axis of size 0, which Triton refuses", port.name), help);
  if (port.dims->empty() && backend.build && spec.options.contains("model")) {
    throw Error(Cause::kUnsupported,
                text("\"{}\" is a scalar, which Triton refuses in a {}", port.name, backend.build->ending),
                "leave out model=, so that the package builds one in which it has the shape [1]");
  }
}

}  // namespace

bench::Workload with_triton_ports(const bench::Workload& work, const Report& report, std::vector<Tensor>& outputs) {
  const engines::Spec spec = engines::Spec::parse(report.spec);
  bench::Workload served = work;
  Model& model = served.model;
  model.graph = Copier().copy_graph(*work.model.graph);
  model.file.clear();
  interp::Inference inference(model, interp::with_named_axes(*model.graph));
  const std::vector<Value*> computed = outputs_of_computed_size(*model.graph, inference);
  declare_outputs(model, inference, report.max_batch > 1);
  const serve::Signature signature(model);
  for (const serve::Port& port : signature.inputs) require_accepted(port, spec);
  for (const serve::Port& port : signature.outputs) require_accepted(port, spec);

  PortEditor editor(model);
  if (triton_backend_of(spec).refuses_bounded_axes) {
    for (Value* output : computed) editor.hide_bounds(*output);
  }

  // Triton has no scalars. Only its ONNX Runtime backend takes [1] for one, and passes that on without reshaping it.
  for (Value* input : std::vector(model.graph->inputs)) {
    if (input->is_weight() || !is_scalar_type(input->type)) continue;
    Tensor& feed = served.feeds.at(input->name);
    feed = feed.reshaped({1});
    editor.widen_input(*input);
  }
  for (const auto [output, tensor] : std::views::zip(model.graph->outputs, outputs)) {
    if (is_scalar_type(output->type)) editor.widen_output(*output);
    if (tensor && output->type.dims() == Dims{1} && tensor.dims().empty()) tensor = tensor.reshaped({1});
  }
  return served;
}

}  // namespace assay::package
