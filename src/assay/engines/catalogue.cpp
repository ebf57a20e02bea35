#include "assay/engines/catalogue.h"

#include <algorithm>
#include <array>

#include "assay/engines/profiles.h"

namespace assay::engines {
namespace {

// An engine is held to the precision that it takes, so one that the user did not choose must not pass in silence.
std::optional<Finding> other_precision(const Info& info, const Spec& spec) {
  const std::string asked = profile_named(info.asked_precision.empty() ? "fp32" : info.asked_precision).name;
  if (info.full_precision.empty() || asked == info.profile.name) return std::nullopt;
  const bool is_full = info.profile.name == Profile().name;
  return Finding{.rule = Rule::kSilentPrecision,
                 .severity = Severity::kWarning,
                 .message = text("{} computes in {} on {}, {}", info.title, info.profile.name,
                                 info.device == "CPU" ? "this CPU" : info.device,
                                 info.asked_precision.empty() ? "unasked" : "though it was asked for " + asked),
                 .details = {text("so it is judged as {}", info.profile.name)},
                 .help = is_full ? text("this device has no {}", asked)
                                 : text("--engine {} turns that off", spec.with_option(info.full_precision))};
}

void try_to_start(const Spec& spec, const TimeLimits& limits, Status& status) {
  try {
    status.info = open(spec, limits, Need::kBuilding)->info();
    if (!status.info->why_nothing_runs.empty()) {
      status.info->findings.push_back(nothing_ran(*status.info));
      status.info->findings.back().message = "it builds models and runs none, since " + status.info->why_nothing_runs;
    }
  } catch (const EngineFailure& failure) {
    status.problem = failure.what();
    status.help = failure.help();
  }
}

}  // namespace

std::unique_ptr<Engine> open(const Spec& spec, const TimeLimits& limits, Need need) {
  const EngineDescriptor& descriptor = descriptor_of(spec.name);
  Spec own{.name = descriptor.name, .options = spec.options};
  const std::string declared = own.take("profile");
  if (!declared.empty() && descriptor.options_declare_profile &&
      std::ranges::any_of(std::array{"precision", "accumulator", "ftz"},
                          [&](const char* key) { return own.options.contains(key); })) {
    bad_input("a profile says all about the precision, so it cannot go with precision, accumulator or ftz");
  }
  const std::optional<Profile> profile = declared.empty() ? std::nullopt : std::optional(load_profile(declared));
  std::unique_ptr<Engine> engine = descriptor.open(own, limits);
  if (const Info& info = engine->info(); need == Need::kRunning && !info.why_nothing_runs.empty()) {
    throw EngineFailure(EngineFailure::Kind::kMissing,
                        text("{} cannot run a model here: {}", info.title, info.why_nothing_runs),
                        "`verify`, `lint --target`, `repair` and `convert` still build the model with it");
  }
  if (profile) {
    engine->hold_to(*profile);
  } else if (std::optional<Finding> finding = other_precision(engine->info(), spec)) {
    engine->add_finding(*std::move(finding));
  }
  return engine;
}

Finding nothing_ran(const Info& engine) {
  return {.rule = Rule::kNothingRan,
          .severity = Severity::kWarning,
          .message = text("{} builds the model, but nothing ran", engine.title),
          .details = {engine.why_nothing_runs},
          .help = "verify it on a machine with the device, or there with the engine's option host="};
}

std::vector<Status> survey(const std::vector<std::string>& spec_strings, const TimeLimits& limits) {
  std::vector<Status> statuses;
  for (const std::string& spec_string : spec_strings.empty() ? engine_names() : spec_strings) {
    const Spec spec = Spec::parse(spec_string);
    const EngineDescriptor& descriptor = descriptor_of(spec.name);
    Status status{.name = spec.name, .summary = descriptor.summary, .help = descriptor.help};
    if (descriptor.needs_options && spec.options.empty()) {
      status.info = Info{.name = spec.name};
    } else {
      try_to_start(spec, limits, status);
    }
    for (const Addition& addition : spec_strings.empty() ? descriptor.additions : std::vector<Addition>()) {
      Status& own = status.additions.emplace_back(
          Status{.name = spec.with_option(addition.option), .summary = addition.summary, .help = addition.help});
      try_to_start(Spec::parse(own.name), limits, own);
    }
    statuses.push_back(std::move(status));
  }
  return statuses;
}

}  // namespace assay::engines
