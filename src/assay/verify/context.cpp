#include "assay/verify/context.h"

#include <algorithm>
#include <ranges>

#include "assay/engines/dump/dump.h"
#include "assay/inputs/bodies.h"
#include "assay/ir/cut_out.h"

namespace assay::verify {

using Mode = ops::RoundingMode::Kind;

namespace {

// The node of another file that has the same operator, and the same label or else the same names in its subgraphs.
const Node* twin_in(const Graph& graph, const Node& owner) {
  const auto are_named_alike = [](const Graph* a, const Graph* b) {
    return std::ranges::equal(a->outputs, b->outputs, {}, &Value::name, &Value::name);
  };
  const Node* found = nullptr;
  for (const Node* node : graph.nodes()) {
    if (node->op_type != owner.op_type) continue;
    if (node->label == owner.label) return node;
    if (found == nullptr && std::ranges::equal(node->subgraphs(), owner.subgraphs(), are_named_alike)) found = node;
  }
  return found;
}

}  // namespace

struct VerifyContext::Body {
  Body(Model judged, Model tapped, engines::Runner& runner, Setup setup)
      : model(std::move(judged)),
        engine_model(std::move(tapped)),
        context(model, engine_model, runner, std::move(setup)) {}

  Model model, engine_model;
  VerifyContext context;
};

VerifyContext::VerifyContext(const Model& judged, const Model& tapped, engines::Runner& engine_runner, Setup how)
    : model(judged),
      engine_model(tapped),
      runner(engine_runner),
      dump(dynamic_cast<engines::Dump*>(runner.last_engine().get())),
      setup(std::move(how)),
      folded(engine().converts ? FoldedNodes(*judged.graph) : FoldedNodes()),
      fixed_conditions_(setup.fixed_conditions),
      at_tap_(profile().at_tap()),
      declared_(judged, {}),
      outputs_(std::from_range, judged.graph->outputs) {
  if (tapped.graph != judged.graph) {
    for (const auto& value : tapped.graph->values()) engine_values_.emplace(value->name, value.get());
  }
  if (!setup.is_body) fixed_conditions_ = inputs::fixed_conditions(judged, declared_);
  unbounded_at_tap_ = at_tap_;
  unbounded_ = profile();
  if (profile().storage != Profile().storage) {
    for (Profile* each : {&unbounded_at_tap_, &unbounded_})
      each->storage.exponent_bits = Profile().storage.exponent_bits + 1;
  }
  unbounded_at_tap_.saturates_at = unbounded_.saturates_at = 0;
}

const Value* VerifyContext::in_engine_model(const Value& value) const {
  const auto found = engine_values_.find(value.name);
  return found != engine_values_.end() ? found->second : nullptr;
}

const VerifyContext& VerifyContext::body(const Node& owner, const Graph& subgraph) const {
  std::shared_ptr<const Body>& body = bodies_[&subgraph];
  if (body) return body->context;
  const Model judged = cut_out_body(model, subgraph, [&](const Value& value) { return declared_type(value); });
  Model tapped = judged;
  if (engine_model.graph != model.graph) {
    // Where the engine's file has no such subgraph, it has no tap for any of these values.
    tapped.graph = std::make_shared<Graph>();
    const Node* twin = twin_in(*engine_model.graph, owner);
    for (const Attribute& attribute : owner.attributes) {
      const Graph* other =
          twin != nullptr && owner.subgraph(attribute.name) == &subgraph ? twin->subgraph(attribute.name) : nullptr;
      if (other != nullptr) tapped = cut_out_body(engine_model, *other, [](const Value& value) { return value.type; });
    }
  }
  Setup inner = setup;
  inner.is_body = true;
  inner.fixed_conditions = fixed_conditions_;
  body = std::make_shared<const Body>(judged, tapped, runner, std::move(inner));
  return body->context;
}

TensorMap VerifyContext::own_feeds(const TensorMap& values) const {
  TensorMap feeds;
  for (const Model* each : {&model, &engine_model}) {
    for (const Value* input : each->graph->inputs) {
      if (const auto found = values.find(input->name); found != values.end()) feeds.insert(*found);
    }
  }
  return feeds;
}

std::optional<bool> VerifyContext::fixed_condition(const Node& node) const {
  const auto found = fixed_conditions_.find(node.label);
  return found != fixed_conditions_.end() ? std::optional(found->second) : std::nullopt;
}

ops::RoundingMode VerifyContext::rounding_mode_at_tap() const { return {rounding_mode_in_group().kind, &at_tap_}; }

ops::RoundingMode VerifyContext::rounding_mode_in_group() const {
  return {profile().is_bit_exact ? Mode::kImitate : Mode::kBars, &profile()};
}

ops::RoundingMode VerifyContext::without_overflow(const ops::RoundingMode& rounding_mode) const {
  return {rounding_mode.kind, rounding_mode.profile == &at_tap_ ? &unbounded_at_tap_ : &unbounded_};
}

}  // namespace assay::verify
