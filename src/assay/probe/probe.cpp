#include "assay/probe/probe.h"

#include <algorithm>
#include <mutex>
#include <ranges>

#include "assay/base/files.h"
#include "assay/base/progress.h"
#include "assay/engines/profile_file.h"
#include "assay/io/outputs.h"
#include "assay/probe/cache.h"
#include "assay/probe/departures.h"
#include "assay/probe/studies.h"

namespace assay::probe {
namespace {

using Topic = Experiment::Topic;

// Each experiment that crashes the engine costs a few of these.
constexpr size_t kRestartsWhileMeasuring = 16;

struct Measurement {
  Experiments experiments;
  Profile profile;
};

// An engine that announces a narrower precision may choose it layer by layer, and not for graphs as small as these.
void keep_presumed(const Profile& presumed, Profile& profile) {
  const auto coarsen = [](FloatFormat& format, const FloatFormat& least) {
    if (least.unit_roundoff() > format.unit_roundoff()) format = least;
  };
  coarsen(profile.storage, presumed.storage);
  coarsen(profile.factors, presumed.factors);
  for (auto& [key, own] : profile.families) {
    coarsen(own.storage, presumed.storage);
    coarsen(own.factors, presumed.factors);
  }
  std::erase_if(profile.families, [&](const auto& each) { return each.second == profile.usual_arithmetic(); });
}

// What the engine failed on `before` is not tried again.
Measurement measure_once(const engines::Spec& spec, const engines::TimeLimits& limits, const Profile& presumed,
                         const Experiments& before = {}) {
  engines::Runner runner([&] { return engines::open(spec, limits); }, {.restarts = kRestartsWhileMeasuring});
  Measurement found;
  Experiments& all = found.experiments;
  const auto run_from = [&](size_t first) {
    const auto runs = [&](size_t i) { return before.empty() || before.at(i).result; };
    auto places = std::views::iota(first, all.size()) | std::views::filter(runs);
    Experiments chosen(std::from_range, places | std::views::transform([&](size_t i) { return all[i]; }));
    if (!chosen.empty()) run_experiments(runner, chosen);
    for (auto [i, experiment] : std::views::zip(places, chosen)) all[i] = std::move(experiment);
  };
  for (const DType dtype : kProbedTypes) {
    const size_t first = all.size();
    for (const auto add : {add_storage, add_range, add_functions, add_families, add_winograd}) add(dtype, all);
    run_from(first);
  }
  for (const DType activations : {DType::kInt8, DType::kUint8}) {
    const size_t first = all.size();
    add_requantizers(activations, all);
    run_from(first);
  }

  for (const auto read : {read_storage, read_range, read_functions, read_families, read_winograd, read_requantizers})
    read(all, found.profile);
  keep_presumed(presumed, found.profile);
  found.profile.name = profile_named(short_name_of(found.profile.storage)).name;
  if (found.profile.name == Profile().name && short_name_of(found.profile.factors) == "tf32")
    found.profile.name = "tf32";
  return found;
}

// A departure is ended only by a setting under which the same kernels still run on the device.
std::map<std::string, std::string> settings_that_end(const Measurement& first, const engines::Spec& spec,
                                                     const engines::Info& engine, const engines::TimeLimits& limits,
                                                     const Profile& presumed) {
  std::map<std::string, std::string> ended;
  const std::vector<Departure> departures = departures_of(first.profile, presumed);
  for (const std::string& option : departures.empty() ? std::vector<std::string>() : engine.finer_options) {
    if (ended.size() == departures.size()) break;
    try {
      const Measurement other =
          measure_once(engines::Spec::parse(spec.with_option(option)), limits, presumed, first.experiments);
      const auto runs_too = [](const Experiment& before, const Experiment& now) {
        return !before.result || now.result;
      };
      if (!std::ranges::equal(first.experiments, other.experiments, runs_too)) continue;
      const std::vector<Departure> left = departures_of(other.profile, presumed);
      for (const Departure& each : departures) {
        if (!std::ranges::contains(left, each.key, &Departure::key)) ended.emplace(each.key, option);
      }
    } catch (const Error&) {
      continue;  // This version does not have the option.
    }
  }
  return ended;
}

// What a user's own code depends on cannot be known, so a stored profile might excuse a new fault of it.
bool may_be_cached(const engines::Spec& spec, const engines::Info& engine) {
  return engine.is_undeclared && !engines::descriptor_of(spec.name).packaging.runs_users_code;
}

bool has_failed(const Experiment& experiment) { return experiment.failure.has_value(); }

// A failure that came again when the kernel ran alone is as much a part of the engine as its arithmetic.
bool may_be_chance(const Experiment& experiment) {
  return experiment.failure && (!experiment.fails_alone || experiment.failure->rule == Rule::kEngineHang);
}

Cached measure(const engines::Spec& spec, const engines::Info& engine, const engines::TimeLimits& limits,
               Experiments* experiments = nullptr) {
  const Progress progress("measuring the engine's arithmetic");
  const Profile presumed = engine.is_undeclared ? engine.profile : Profile();
  Measurement found = measure_once(spec, limits, presumed);
  Cached entry{found.profile, {presumed, settings_that_end(found, spec, engine, limits, presumed)}};
  const bool has_run = std::ranges::any_of(found.experiments, [](const Experiment& each) { return !!each.result; });
  if (!has_run) entry.profile = presumed;
  if (has_run && may_be_cached(spec, engine) && std::ranges::none_of(found.experiments, may_be_chance))
    keep_in_cache(cache_key(spec, engine), entry);
  if (experiments != nullptr) *experiments = std::move(found.experiments);
  return entry;
}

// What overflows has no one right result.
bool is_judged(const Experiment& experiment) {
  return !std::ranges::contains(std::array{Topic::kOverflow, Topic::kFactorRange, Topic::kTinyScales},
                                experiment.topic);
}

void judge(const Experiments& experiments, Report& report) {
  const Profile& profile = report.engine.profile;
  for (const Experiment& each : experiments) {
    if (!is_judged(each)) continue;
    const auto same = std::ranges::find_if(report.kernels, [&](const KernelResult& known) {
      return known.kernel == each.kernel && known.dtype == each.dtype;
    });
    KernelResult& kernel =
        same != report.kernels.end() ? *same : report.kernels.emplace_back(each.kernel, each.dtype, false, true);
    if (!each.result) continue;
    kernel.is_measured = true;
    const numerics::Comparison comparison = each.judged_by(profile);
    if (comparison.is_right() || each.share_imitated_by(profile) == 1 || !std::exchange(kernel.is_right, false))
      continue;
    const Profile at_tap = profile.at_tap();
    report.findings.push_back(
        {.rule = Rule::kUnknownArithmetic,
         .message = text("{} in {} is wrong, in a way that no known design explains", each.kernel, each.dtype),
         .details =
             numerics::evidence(comparison, each.expected({ops::RoundingMode::Kind::kBars, &at_tap}), each.result),
         .help = text("the profile does not allow for it; `assay conform --op {}` gives a reproducer", each.op_type)});
  }
}

// One finding for each kind of failure, with the kernels that it met.
std::vector<Finding> failures_in(const Experiments& experiments) {
  std::map<Rule, std::pair<Finding, std::set<std::string>>> by_rule;
  for (const Experiment& each : experiments) {
    if (!each.failure) continue;
    by_rule.try_emplace(each.failure->rule, *each.failure, std::set<std::string>())
        .first->second.second.insert(text("{} in {}", each.kernel, each.dtype));
  }
  std::vector<Finding> findings;
  for (auto& [finding, kernels] : by_rule | std::views::values) {
    finding.details.insert(finding.details.begin(), finding.message);
    finding.message = text("the engine fails on {}", abridge(std::vector(std::from_range, kernels)));
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace

Report probe(const Options& options) {
  const Stopwatch stopwatch;
  const engines::Spec spec =
      engines::Spec::parse(options.engine.empty() ? engines::default_engine().name : options.engine);
  engines::require_fit_for(engines::Purpose::kProbe, spec);
  if (spec.options.contains("model")) bad_input("probe gives the engine its own models, so it has no option \"model\"");
  if (!options.output.empty()) io::claim_report(options.output, "-o");
  Report report{.spec_string = options.engine.empty() ? spec.name : options.engine,
                .engine = engines::open(spec, options.limits)->info()};
  Experiments experiments;
  const Cached found = measure(spec, report.engine, options.limits, &experiments);
  report.engine.profile = found.profile;
  report.engine.measured = found.measured;
  report.engine.is_undeclared = false;
  judge(experiments, report);
  report.findings.append_range(failures_in(experiments));
  report.verdict = std::ranges::any_of(experiments, has_failed) ? Verdict::kIncomplete : Verdict::kOk;
  if (has_errors(report.findings)) report.verdict = Verdict::kWrong;
  for (const std::vector<Departure>& departures : by_design(departures_of(found.profile, found.measured.presumed)))
    report.findings.push_back(warning_of(departures, report.engine, spec));
  report.findings.append_range(report.engine.findings);
  if (std::ranges::none_of(report.kernels, &KernelResult::is_measured)) {
    if (report.verdict == Verdict::kOk) report.verdict = Verdict::kIncomplete;
    report.findings.push_back({.rule = Rule::kNothingRan,
                               .severity = Severity::kWarning,
                               .message = "the engine's device computed none of the graphs, so nothing was measured",
                               .help = "`assay conform` says which operators and types it takes"});
  } else if (!options.output.empty()) {
    write_file(options.output, engines::in_toml(found.profile));
    report.written = options.output;
  }
  report.seconds = stopwatch.seconds();
  return report;
}

std::unique_ptr<engines::Engine> open_measured(const engines::Spec& spec, const engines::TimeLimits& limits,
                                               engines::Need need) {
  std::unique_ptr<engines::Engine> engine = engines::open(spec, limits, need);
  if (!engine->info().is_undeclared) return engine;
  const engines::Info info = engine->info();
  engines::Spec measured = spec;
  if (info.made_with) {
    measured.options.erase("model");
    for (const std::string& option : *info.made_with) measured = engines::Spec::parse(measured.with_option(option));
  }
  const std::string key = cache_key(measured, info);
  // An engine is started again after each crash, also where the cache on disk cannot be written.
  static std::mutex mutex;
  static std::map<std::string, Cached> known;
  const std::scoped_lock lock(mutex);
  if (!known.contains(key)) {
    std::optional<Cached> entry = may_be_cached(spec, info) ? find_cached(key, info.profile) : std::nullopt;
    if (!entry) {
      engine.reset();  // A device may serve only one process at a time.
      entry = measure(measured, info, limits);
      engine = engines::open(spec, limits);
    }
    known.emplace(key, *entry);
  }
  engine->hold_to(known.at(key).profile, known.at(key).measured);
  return engine;
}

}  // namespace assay::probe
