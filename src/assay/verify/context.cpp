#include "assay/verify/context.h"

#include <ranges>

#include "assay/engines/dump/dump.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"

namespace assay::verify {

using Mode = ops::RoundingMode::Kind;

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
      fixed_conditions_(setup.fixed_conditions),
      at_tap_(profile()),
      declared_(judged, {}),
      outputs_(std::from_range, judged.graph->outputs) {
  if (tapped.graph != judged.graph) {
    for (const auto& value : tapped.graph->values()) engine_values_.emplace(value->name, value.get());
  }
  for (const Node* node : all_nodes(*judged.graph)) {
    const size_t place = node->is("Loop") ? 1 : 0;
    if (setup.is_body || !(node->is("If") || node->is("Loop")) || node->inputs().size() <= place) continue;
    const Tensor condition = declared_.known(node->inputs()[place]).elements;
    if (condition.dtype() == DType::kBool && condition.size() == 1)
      fixed_conditions_[node->label] = integer_at(condition, 0) != 0;
  }
  // At its own tap an allowance is the width of the bar, and not one σ of it.
  for (Allowance& each : at_tap_.allowances | std::views::values) {
    each = {each.absolute / kBar, each.relative / kBar, each.of_rms / kBar};
  }
  unbounded_at_tap_ = at_tap_;
  unbounded_ = profile();
  if (profile().storage != Profile().storage) {
    for (Profile* each : {&unbounded_at_tap_, &unbounded_})
      each->storage.exponent_bits = Profile().storage.exponent_bits + 1;
  }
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
    const Value* result =
        owner.outputs().empty() || owner.outputs()[0] == nullptr ? nullptr : in_engine_model(*owner.outputs()[0]);
    const Node* twin = result != nullptr ? result->producer() : nullptr;
    for (const Attribute& attribute : owner.attributes) {
      const auto* own = std::get_if<std::shared_ptr<Graph>>(&attribute.content);
      const Attribute* same =
          own != nullptr && own->get() == &subgraph && twin != nullptr ? twin->attribute(attribute.name) : nullptr;
      if (const auto* other = same != nullptr ? std::get_if<std::shared_ptr<Graph>>(&same->content) : nullptr)
        tapped = cut_out_body(engine_model, **other, [](const Value& value) { return value.type; });
    }
  }
  Setup inner = setup;
  inner.is_body = true;
  inner.fixed_conditions = fixed_conditions_;
  body = std::make_shared<const Body>(judged, tapped, runner, std::move(inner));
  return body->context;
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
