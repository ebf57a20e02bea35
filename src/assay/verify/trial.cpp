#include "assay/verify/trial.h"

#include <ranges>

#include "assay/engines/dump/dump.h"

namespace assay::verify {

using Mode = ops::RoundingMode::Kind;

Trial::Trial(const Model& judged, const Model& tapped, engines::Engine& runner, Setup how, TakenNames& folders)
    : model(judged),
      engine_model(tapped),
      engine(runner),
      dump(dynamic_cast<engines::Dump*>(&runner)),
      setup(std::move(how)),
      sessions(runner, setup.session_budget),
      taken_folders(folders),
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

const Value* Trial::in_engine_model(const Value& value) const {
  const auto found = engine_values_.find(value.name);
  return found != engine_values_.end() ? found->second : nullptr;
}

ops::RoundingMode Trial::rounding_mode_at_tap() const { return {rounding_mode_in_group().kind, &at_tap_}; }

ops::RoundingMode Trial::rounding_mode_in_group() const {
  return {profile().is_bit_exact ? Mode::kImitate : Mode::kBars, &profile()};
}

ops::RoundingMode Trial::without_overflow(const ops::RoundingMode& rounding_mode) const {
  return {rounding_mode.kind, rounding_mode.profile == &at_tap_ ? &unbounded_at_tap_ : &unbounded_};
}

void Trial::start_sample(std::string name) {
  sample = std::move(name);
  blamed = standing.nodes;
  accepted = {};
}

bool Trial::stands(const Finding& finding) const {
  return finding.severity == Severity::kError && !(setup.is_accepted && setup.is_accepted(finding));
}

Finding* Trial::report(const std::string& subject, Finding finding) {
  if (!reported_.emplace(finding.rule, finding.severity, subject, finding.nodes).second) return nullptr;
  if (!sample.empty()) finding.details.push_back("first seen on " + sample);
  return &findings.emplace_back(std::move(finding));
}

}  // namespace assay::verify
