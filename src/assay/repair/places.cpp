#include "assay/repair/places.h"

#include <algorithm>
#include <ranges>

#include "assay/inputs/generate.h"
#include "assay/inputs/made_up.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/labels.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/verify/localize/tracing.h"

namespace assay::repair {
namespace {

using Result = TrialEngine::Result;

// A weight of so many values makes a layer. Its repair may cost much time, and its result is large enough to show a
// fault that any input shows.
constexpr int64_t kValuesOfLayer = 256;

constexpr std::array kSpreads{inputs::Spread::kNormal, inputs::Spread::kLarge};

// Whether the fault goes away without one attribute of one of its nodes.
bool needs_attribute(const Fault& fault, const Node& node, const Attribute& attribute, TrialEngine& engine) {
  if (fault.is_unsteady) return std::holds_alternative<std::string>(attribute.content);
  const Model bare = with_outputs(*fault.model, {});
  for (Node* each : bare.graph->nodes()) {
    if (each->label == node.label)
      std::erase_if(each->attributes, [&](const Attribute& own) { return own.name == attribute.name; });
  }
  for (Value* output : bare.graph->outputs) output->type.shape.reset();
  const Result result = engine.test(bare, bare, fault.inputs);
  return result == Result::kInvalid ? std::holds_alternative<std::string>(attribute.content) : result == Result::kRight;
}

// None if an input may be an index or a size, for which random values are not valid.
std::optional<TensorMap> random_inputs(const Model& model, const interp::Types& types, inputs::Spread spread) {
  TensorMap feeds;
  Random random(0);
  for (const Value* input : model.graph->inputs) {
    const Type& type = types.at(input->name);
    const std::optional<Dims> dims = type.dims();
    if (!dims || !(is_float(type.dtype) || (is_integer(type.dtype) && bits_of(type.dtype) == 8))) return std::nullopt;
    Tensor& fed = feeds[input->name];
    if (is_float(type.dtype)) {
      fed = inputs::random_like(Tensor::zeros(type.dtype, *dims), spread, random);
    } else if (spread == inputs::Spread::kLarge) {  // If any values make a sum of products saturate, these do.
      fed = broadcast_to(scalar_of(type.dtype, highest_of(type.dtype)), *dims);
    } else {
      fed = inputs::generate(*input, *dims, std::nullopt, 0);
    }
  }
  return feeds;
}

// What the engine makes of a model on each kind of random inputs.
std::vector<Result> on_random_inputs(const Model& model, const interp::Types& types, TrialEngine& engine) {
  std::vector<Result> results;
  for (const inputs::Spread spread : kSpreads) {
    const std::optional<TensorMap> feeds = random_inputs(model, types, spread);
    results.push_back(feeds ? engine.test(model, model, *feeds) : Result::kInvalid);
  }
  return results;
}

bool is_layer(const Pattern::Place& place) {
  return std::ranges::any_of(place.nodes, [](const Node* node) {
    return std::ranges::any_of(node->dependencies(), [](const Value* value) {
      return value->constant() != nullptr && value->constant()->size() >= kValuesOfLayer;
    });
  });
}

bool is_right_on_random_inputs(const Pattern::Place& place, const Editor& editor, TrialEngine& engine) {
  if (editor.context().concrete_types().empty()) return false;
  const interp::Inference& concrete = editor.context().concrete_types()[0];
  const auto is_inside = [&](const Use& use) { return std::ranges::contains(place.nodes, use.node); };
  std::vector<const Value*> outputs;
  for (const Node* node : place.nodes) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(outputs), [&](const Value* value) {
      return value != nullptr && std::ranges::none_of(value->uses(), is_inside);
    });
  }
  const Group nodes =
      nodes_behind(outputs, [&](const Value& v) { return !std::ranges::contains(place.nodes, v.producer()); });
  interp::Types types;
  const auto type_of = [&](const Value& value) {
    return with_dynamic_axes(types[value.name] = concrete.type_of(value), editor.context().types().type_of(value));
  };
  const Model part = cut_out(editor.model(), {.nodes = nodes, .outputs = outputs, .type_of = type_of});
  return std::ranges::all_of(on_random_inputs(part, types, engine), [](Result each) { return each == Result::kRight; });
}

}  // namespace

std::vector<Fault> related_faults(const Fault& fault, const Model& model, TrialEngine& engine) {
  static const std::vector<std::set<std::string>> kFamilies{{"Max", "Min"},
                                                            {"ArgMax", "ArgMin"},
                                                            {"ReduceMax", "ReduceMin"},
                                                            {"Div", "Mod"},
                                                            {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}};
  const Group nodes = verify::working_nodes(*fault.model->graph);
  if (nodes.size() != 1 || fault.is_unsteady) return {};
  const auto family =
      std::ranges::find_if(kFamilies, [&](const auto& each) { return each.contains(nodes[0]->op_name()); });
  std::vector<Fault> related;
  for (const std::string& op_type : family != kFamilies.end() ? *family : std::set<std::string>()) {
    if (op_type == nodes[0]->op_type || !std::ranges::contains(all_nodes(*model.graph), op_type, &Node::op_type))
      continue;
    const Model twin = with_outputs(*fault.model, {});
    for (Node* node : twin.graph->nodes()) {
      if (!node->is("Constant")) node->op_type = op_type;
    }
    if (engine.test(twin, twin, fault.inputs) != Result::kWrong) continue;
    Fault& added = related.emplace_back(fault.engine, Finding{.nodes = {op_type}}, std::make_shared<const Model>(twin),
                                        fault.inputs);
    added.finding.message =
        text("{} is wrong too on the values that show the fault of {}", op_type, describe(*nodes[0]));
  }
  return related;
}

PlacesAtRisk places_at_risk(Editor& editor, const Pattern& pattern, const Fault& fault,
                            const std::set<std::string>& shown, TrialEngine& engine) {
  std::vector<Pattern::Place> places = pattern.places_in(editor.model(), editor.context().types(), editor.no_ops());
  const auto is_shown = [&](const Pattern::Place& place) { return shown.contains(place.nodes[0]->label); };
  for (const auto [index, node] : std::views::enumerate(pattern.nodes())) {
    for (const Attribute& attribute : node->attributes) {
      const auto lacks_it = [&](const Pattern::Place& place) {
        return !is_shown(place) && !has_trait(*place.nodes[index], attribute);
      };
      if (std::ranges::any_of(places, lacks_it) && needs_attribute(fault, *node, attribute, engine))
        std::erase_if(places, lacks_it);
    }
  }
  size_t spared = 0;
  // Where random inputs show the fault, a layer that is right on them differs in what causes it: its sizes or weights.
  const auto is_other_layer = [&](const Pattern::Place& place) { return !is_shown(place) && is_layer(place); };
  if (!fault.is_unsteady && std::ranges::any_of(places, is_other_layer) &&
      std::ranges::contains(on_random_inputs(*fault.model, interp::types_of(fault.inputs), engine), Result::kWrong)) {
    spared = std::erase_if(places, [&](const Pattern::Place& place) {
      return is_other_layer(place) && is_right_on_random_inputs(place, editor, engine);
    });
  }
  return {std::move(places), static_cast<int64_t>(spared)};
}

}  // namespace assay::repair
