#include "assay/convert/half_state.h"

#include <algorithm>
#include <utility>

#include "assay/ir/copier.h"
#include "assay/ir/labels.h"
#include "assay/ir/order.h"
#include "assay/ir/unused.h"
#include "assay/scenario/state.h"

namespace assay::conversion {
namespace {

bool casts_to(const Node* node, DType dtype) {
  return node != nullptr && node->is("Cast") && node->integer_or("to", 0) == std::to_underlying(dtype);
}

void cast_into(Value& from, Value& to, DType dtype) {
  Node& cast = to.graph().add_node({&from}, {&to});
  cast.op_type = "Cast";
  cast.attributes = {{"to", int64_t{std::to_underlying(dtype)}}};
}

// A new value takes the place of the old one among the inputs or the outputs, with its name.
Value& in_place_of(Value*& port, DType half) {
  Value& wide = *port;
  port = &wide.graph().add_value(wide.name);
  port->type = wide.type;
  port->type.dtype = half;
  port->declarations = std::exchange(wide.declarations, {});
  std::erase(wide.graph().described, &wide);
  wide.name += "/float32";
  return wide;
}

void narrow_input(Value*& input, DType half) {
  Value& wide = in_place_of(input, half);
  cast_into(*input, wide, DType::kFloat32);
  for (const Use& cast : std::vector(wide.uses())) {
    if (cast.node->is("Shape")) Graph::set_input(*cast.node, 0, input);
    if (!casts_to(cast.node, half)) continue;
    for (const Use& use : std::vector(cast.node->outputs()[0]->uses())) Graph::set_input(*use.node, use.index, input);
  }
}

void narrow_output(Value*& output, DType half) {
  Value& wide = in_place_of(output, half);
  Value* narrow = casts_to(wide.producer(), DType::kFloat32) ? wide.producer()->inputs()[0] : nullptr;
  if (narrow == nullptr || narrow->producer() == nullptr || !narrow->name.contains(name_of(half)) ||
      std::ranges::contains(wide.graph().outputs, narrow))
    return cast_into(wide, *output, half);
  Node& producer = *narrow->mutable_producer();
  Graph::set_output(producer, std::ranges::find(producer.outputs(), narrow) - producer.outputs().begin(), output);
  for (const Use& use : std::vector(narrow->uses())) Graph::set_input(*use.node, use.index, output);
}

}  // namespace

Model with_narrow_states(const Model& model, DType half, const inputs::ScenarioOptions& options) {
  Model made = with_outputs(model, {});
  Graph& graph = *made.graph;
  std::vector<scenario::State> states = scenario::find_states(graph, options);
  std::erase_if(
      states, [](const scenario::State& state) { return !state.output || state.input->type.dtype != DType::kFloat32; });
  if (states.empty())
    throw Error(Cause::kBadInput, "--half-cache is for a model with a cache or a state in float32",
                "name it with --carry OUTPUT=INPUT");
  for (const scenario::State& state : states) {
    narrow_input(*std::ranges::find(graph.inputs, state.input), half);
    narrow_output(graph.outputs[state.output.value_or(0)], half);
  }
  put_in_order(made);
  remove_dead_nodes(graph);
  assign_labels(made);
  return made;
}

}  // namespace assay::conversion
