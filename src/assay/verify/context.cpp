#include "assay/verify/context.h"

#include <ranges>

#include "assay/engines/dump/dump.h"

namespace assay::verify {

using Mode = ops::RoundingMode::Kind;

VerifyContext::VerifyContext(const Model& judged, const Model& tapped, engines::Runner& engine_runner, Setup how)
    : model(judged),
      engine_model(tapped),
      runner(engine_runner),
      dump(dynamic_cast<engines::Dump*>(runner.last_engine().get())),
      setup(std::move(how)),
      at_tap_(profile()),
      declared_(judged, {}),
      outputs_(std::from_range, judged.graph->outputs) {
  if (tapped.graph != judged.graph) {
    for (const auto& value : tapped.graph->values()) engine_values_.emplace(value->name, value.get());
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

ops::RoundingMode VerifyContext::rounding_mode_at_tap() const { return {rounding_mode_in_group().kind, &at_tap_}; }

ops::RoundingMode VerifyContext::rounding_mode_in_group() const {
  return {profile().is_bit_exact ? Mode::kImitate : Mode::kBars, &profile()};
}

ops::RoundingMode VerifyContext::without_overflow(const ops::RoundingMode& rounding_mode) const {
  return {rounding_mode.kind, rounding_mode.profile == &at_tap_ ? &unbounded_at_tap_ : &unbounded_};
}

}  // namespace assay::verify
