#include "assay/rewrite/context.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/samples.h"
#include "assay/inputs/sizes.h"
#include "assay/interp/reference.h"
#include "assay/interp/symbols.h"
#include "assay/io/schemas.h"
#include "assay/ir/copier.h"
#include "assay/ir/empty_axes.h"
#include "assay/ir/functions.h"
#include "assay/ir/labels.h"
#include "assay/ir/order.h"
#include "assay/ir/unused.h"
#include "assay/rewrite/axes.h"

namespace assay::rewrite {
namespace {

using interp::Types;

// Before this IR version, every initializer had to be a graph input too.
constexpr int64_t kWeightsApartFromInputs = 4;

// A weight that a caller can replace is no constant.
Types with_defaults(const Graph& graph, Types types) {
  for (const Value* input : graph.inputs) {
    if (input->is_weight()) types.try_emplace(input->name, Type::of(input->weight.tensor));
  }
  return types;
}

// Each named axis gets another size, and one of its own where the model allows.
Types other_sizes(const Model& model, const Types& symbolic, Types sized) {
  std::map<std::string, std::vector<Dim*>> axes;
  for (auto& [name, type] : sized) {
    const Shape declared = symbolic.at(name).shape.value_or(Shape{});
    for (size_t i = 0; type.shape && i < std::min(declared.size(), type.shape->size()); ++i) {
      if (!declared[i].is_number()) axes[declared[i].to_text()].push_back(&(*type.shape)[i]);
    }
  }
  int64_t step = 0;
  for (const std::vector<Dim*>& same : axes | std::views::values | std::views::take(8)) {
    const Dim own = *same[0];
    for (const Dim& size : {own + ++step, own * 2, own}) {
      for (Dim* dim : same) *dim = size;
      if (interp::Inference(model, sized).conflicts().empty()) break;
    }
  }
  return sized;
}

bool knows_all_sizes(const Graph& graph, const interp::Inference& types) {
  return std::ranges::all_of(graph.values(), [&](const auto& value) {
    return value->producer() == nullptr || value->uses().empty() || types.type_of(*value).dims();
  });
}

}  // namespace

RewriteContext::RewriteContext(const Model& source, const inputs::Options& inputs)
    : model(with_outputs(inline_functions(source), {})) {
  io::require_known_opset("", opset_version(model.opsets, ""));
  prepare(inputs);
  next = model;
  Types symbolic = interp::with_named_axes(*model.graph);
  const std::set<std::string> filled = nonempty_axes(model, with_defaults(*model.graph, symbolic));
  for (Type& type : symbolic | std::views::values) type = possibly_empty(type, filled);
  for_each_graph(*model.graph, [&](const Graph& graph) {
    for (const auto& value : graph.values()) value->type = possibly_empty(value->type, filled);
  });
  inferences_.emplace_back(model, with_defaults(*model.graph, symbolic));
  for (const auto& conflict : types().conflicts()) {
    throw Error(Cause::kInvalidModel, conflict.error.what(), "`assay lint` says what is wrong with the model");
  }
  add_concrete_types(symbolic, inputs);
}

void RewriteContext::prepare(const inputs::Options& inputs) {
  Graph& main = *model.graph;
  if (model.ir_version < kWeightsApartFromInputs) {
    std::erase_if(main.inputs, [](const Value* input) { return input->is_weight(); });
    model.ir_version = kWeightsApartFromInputs;
  }
  has_new_shapes_ = !inputs.shapes.empty();
  const Types asked = inputs::apply_shapes(main, inputs.shapes);
  for (Value* input : main.inputs) {
    if (has_new_shapes_ && asked.contains(input->name)) input->type = asked.at(input->name);
  }
  for_each_graph(main, [&](const Graph& graph) {
    for (const auto& value : graph.values()) value_names_[value->name];
    for (const Node* node : graph.nodes()) node_names_[node->name] = node;
  });
  for_each_graph(main, [&](Graph& graph) {
    // A subgraph's output does not count as a Use, so an outer value that it returns goes through an Identity.
    for (Value*& output : graph.outputs) {
      if (&output->graph() == &graph) continue;
      Value& own = add_value(graph, output->name);
      own.type = output->type;
      graph.add_node({output}, {&own}).op_type = "Identity";
      output = &own;
    }
    outputs_.insert_range(graph.outputs);
  });
}

void RewriteContext::add_concrete_types(const Types& symbolic, const inputs::Options& inputs) {
  try {
    std::vector<Finding> notes;
    const inputs::Sample sample = inputs::find_samples(model, {.path = inputs.path,
                                                               .ranges = inputs.ranges,
                                                               .seed = inputs.seed,
                                                               .dropped = inputs.dropped,
                                                               .given = inputs.given})
                                      .at(0);
    const TensorMap feeds = sample.load(notes);
    Types sized = interp::types_of(feeds);
    std::erase_if(sized, [&](const auto& entry) { return !symbolic.contains(entry.first); });
    inferences_.emplace_back(model, with_defaults(*model.graph, sized));
    if (const Types other = other_sizes(model, symbolic, sized); other != sized)
      inferences_.emplace_back(model, with_defaults(*model.graph, other));
    if (knows_all_sizes(*model.graph, inferences_[1])) return;
    // Only a run shows the sizes that the data decides.
    interp::run_reference(model, feeds, {}, [&](const Value& value, const Estimate& result) {
      ops::Known known{ops::Known::of(result).type};
      if (interp::is_small(known.type) && is_integer(result.dtype)) known.elements = result.values;
      if (!inferences_[1].known(&value).elements) inferences_[1].set(value, std::move(known));
    });
  } catch (const Error& error) {
    // What has no real sizes cannot be checked, and is then not rewritten.
    if (error.cause() == Cause::kBadInput && !inputs.path.empty()) throw;
  }
}

Value& RewriteContext::add_value(Graph& graph, const std::string& stem) {
  std::string name = stem;
  while (!value_names_.try_emplace(name).second) name = text("{}_{}", stem, ++value_names_[stem]);
  return graph.add_value(name);
}

Value& RewriteContext::add_weight(Graph& graph, const std::string& stem, Tensor tensor) {
  Value& value = add_value(graph, stem);
  make_weight(value, std::move(tensor));
  return value;
}

void RewriteContext::make_weight(Value& value, Tensor tensor) {
  value.weight = {std::move(tensor)};
  value.graph().weights.push_back(&value);
  for (interp::Inference& inference : inferences_) inference.add(value);
}

void RewriteContext::learn(const Node& node) {
  for (interp::Inference& inference : inferences_)
    inference.add(node, {.model = next, .bodies = std::make_shared<int64_t>()});
}

void RewriteContext::claim_name(Node& node) {
  const std::string stem = node.name;
  const auto is_taken = [&] {
    const Node* owner = node_names_[node.name];
    return !stem.empty() && owner != nullptr && owner != &node && !owner->outputs().empty();
  };
  for (int number = 1; is_taken(); ++number) node.name = text("{}_{}", stem, number);
  node_names_[node.name] = &node;
  if (!node.name.empty()) node.label = node.name;
}

void RewriteContext::drop_if_unused(Node* node) {
  const auto is_needed = [&](const Value* value) {
    return value != nullptr && (!value->uses().empty() || is_output(*value));
  };
  for (std::vector<Node*> stack{node}; !stack.empty();) {
    Node* last = stack.back();
    stack.pop_back();
    if (last == nullptr || last->outputs().empty() || std::ranges::any_of(last->outputs(), is_needed)) continue;
    const std::vector<const Value*> read = last->dependencies();
    Graph::unlink(*last);
    for (const Value* each : read) {
      auto* value = const_cast<Value*>(each);
      stack.push_back(value->mutable_producer());
    }
  }
}

void RewriteContext::tidy() {
  model.opsets = next.opsets;
  remove_dead_nodes(*model.graph);
  remove_unused_weights(*model.graph, true);
  put_in_order(model);
  assign_labels(model);
  const std::vector<Node*> nodes = all_nodes(*model.graph);
  if (std::ranges::none_of(nodes, [&](const Node* node) { return model.function_called_by(*node) != nullptr; })) {
    const std::set<std::string> domains(std::from_range, nodes | std::views::transform(&Node::domain));
    for (const Function& function : std::exchange(model.functions, {})) {
      if (!function.domain.empty() && !domains.contains(function.domain))
        std::erase_if(model.opsets, [&](const Opset& opset) { return opset.domain == function.domain; });
    }
  }

  // No value_info is added, since it changes which fusions engines choose, and not always for the better.
  if (!has_new_shapes_) return;
  const interp::Inference fixed(model, with_defaults(*model.graph, {}));
  for (const auto& value : model.graph->values()) {
    const Type& type = fixed.type_of(*value);
    if (value->producer() != nullptr && type.is_tensor() && type.dtype != DType::kUndefined && type.shape)
      value->type = type;
  }
}

}  // namespace assay::rewrite
