#include "assay/verify/verify.h"

#include <algorithm>
#include <ranges>

#include "assay/base/memory.h"
#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/compiled.h"
#include "assay/engines/descriptor.h"
#include "assay/engines/dump/dump.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/limits.h"
#include "assay/inputs/samples.h"
#include "assay/interp/inference.h"
#include "assay/interp/loops.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/ir/weight_bytes.h"
#include "assay/probe/probe.h"
#include "assay/scenario/scenario.h"
#include "assay/verify/detect/deployed.h"
#include "assay/verify/detect/deployed_runs.h"
#include "assay/verify/detect/dump_taps.h"
#include "assay/verify/detect/quantized_dump.h"
#include "assay/verify/detect/rounding_damage.h"
#include "assay/verify/explain/departures.h"
#include "assay/verify/localize/failures.h"
#include "assay/verify/localize/unsteady.h"
#include "assay/verify/report/reporter.h"
#include "assay/verify/report/run.h"
#include "assay/verify/steps/steps.h"
#include "assay/verify/trusted.h"

namespace assay::verify {
namespace {

// Taps are kept, or fetched ahead, up to the size of this many cut-outs.
constexpr size_t kCutOutsOfTaps = 4;

// A second worker is worth its start for a model with so many nodes, or bytes of weights.
constexpr size_t kManyNodes = 80;
constexpr size_t kManyWeightBytes = 16 << 20;

// An engine that crashes is started again so often.
constexpr size_t kMostRestarts = 64;

// A sample at large sizes may take about a second.
constexpr double kWorkOfLargeSample = 4e9;

// With several engines, the reference's outputs for this many samples are kept for the next.
constexpr size_t kMostTruthsKept = 16;

bool is_large(const Graph& graph) {
  return graph.nodes().size() >= kManyNodes || weight_bytes(graph) >= kManyWeightBytes;
}

// The bytes of cut-outs that stay loaded from one sample to the next. Taps and windows each hold all the weights, so of
// a large model too few would stay to help.
size_t session_budget(const Graph& graph) {
  constexpr size_t kGigabyte = size_t{1} << 30;
  return weight_bytes(graph) < kGigabyte ? std::clamp(machine_memory() / 6, kGigabyte, 4 * kGigabyte) : 0;
}

// The tensors that the reference takes from the engine: random draws, and the results of trusted nodes.
std::vector<std::string> names_of_draws(const Model& model, const std::set<const Node*>& trusted) {
  std::vector<std::string> names(std::from_range, interp::draws_in(model) | std::views::transform(&Value::name));
  for (const Node* node : trusted) {
    for (const Value* output : node->outputs()) {
      if (output != nullptr) names.push_back(output->name);
    }
  }
  return names;
}

// With its functions inlined, so that the nodes in them can be tapped.
Model flattened(const Model& model) {
  Model flat = with_outputs(inline_functions(model), {});
  order_depth_first(*flat.graph);
  interp::require_loops_that_end(flat);
  return flat;
}

// A dump is of one run, whose inputs it may hold itself.
inputs::Sample sample_in_dump(const engines::Spec& spec, const Model& model, const inputs::Options& options) {
  const std::unique_ptr<engines::Engine> engine = engines::open(spec, {});
  auto& dump = dynamic_cast<engines::Dump&>(*engine);
  dump.match_names(model);
  const std::map<std::string, Type> types = inputs::apply_shapes(*model.graph, options.shapes);
  io::TensorSet saved;
  for (const auto& [name, type] : types) {
    if (saved.emplace_back(name, dump.read(name, type).tensor).tensor) continue;
    throw Error(Cause::kBadInput, text("{} does not hold the input \"{}\"", dump.path().string(), name),
                "give the inputs that the device ran on with --inputs");
  }
  return {dump.path(), [&model, types, saved, path = dump.path()](std::vector<Finding>& notes) {
            try {
              return inputs::bind(*model.graph, types, saved, notes);
            } catch (const Error& error) {
              throw Error(error.cause(), text("{}: {}", path.string(), error.what()),
                          "give the model's own inputs with --inputs, and a likely layout of the dump is suggested");
            }
          }};
}

std::optional<engines::Spec> first_dump(const Options& options) {
  for (const std::string& spec_string : options.engines) {
    engines::Spec spec = engines::Spec::parse(spec_string);
    if (engines::descriptor_of(spec.name).runs != engines::Runs::kNoModel) continue;
    if (spec.options.contains("model")) bad_input("a dump runs no model, so it has no option \"model\"");
    return spec;
  }
  return std::nullopt;
}

std::vector<inputs::Sample> further_single_runs(const Model& model, const inputs::Options& options) {
  if (!options.scenario.prompt.empty()) return {};
  std::vector<inputs::Sample> samples = inputs::further_samples(model, options);
  const int64_t size = inputs::size_that_reaches(model, {std::from_range, all_nodes(*model.graph)});
  if (const auto large = inputs::large_sample(model, options, size, kWorkOfLargeSample)) samples.push_back(*large);
  return samples;
}

std::vector<inputs::Sample> samples_for(const Model& model, const Options& options) {
  if (!options.samples.empty()) return options.samples;
  const std::optional<engines::Spec> dump = first_dump(options);
  if (dump && options.inputs.path.empty()) return {sample_in_dump(*dump, model, options.inputs)};
  std::vector<inputs::Sample> samples = scenario::single_runs(model, options.inputs);
  if (dump && samples.size() > 1) bad_input("a dump is of one run, and there are {} samples", samples.size());
  // A file that was compiled, or a session that the caller has set up, may take only the first sample's shapes.
  if (!dump && options.compiled.empty() && !options.started)
    samples.append_range(further_single_runs(model, options.inputs));
  return samples;
}

struct SeenOnUsedSession : std::exception {};

class Verifier {
 public:
  Verifier(const Options& options, Model model)
      : options_(options),
        accepted_(options.accepted),
        untouched_(std::move(model)),
        notes_(put_in_order(untouched_)),
        model_(flattened(untouched_)),
        scenario_(options.samples.empty() && !first_dump(options)
                      ? scenario::Scenario::of(model_, options.inputs, notes_)
                      : nullptr),
        samples_(scenario_ ? std::vector<inputs::Sample>() : samples_for(model_, options)),
        first_feeds_(scenario_ ? TensorMap() : samples_[0].load(notes_)),
        trusted_(trusted_nodes(model_, options.trusted)),
        draws_(names_of_draws(model_, trusted_)) {}

  Report report() {
    Report report{.model = options_.model,
                  .nodes = std::ssize(all_nodes(*model_.graph)),
                  .is_generated =
                      options_.inputs.path.empty() && options_.inputs.scenario.prompt.empty() && !first_dump(options_)};
    std::vector<std::string> names;
    for (const std::string& spec_string : options_.engines)
      names.push_back(report.runs.emplace_back(run(spec_string)).engine.name);
    report.inputs = interp::types_of(first_feeds_);
    for (const inputs::Sample& sample : samples_) report.samples.push_back(sample.name);
    for (const scenario::State& state : scenario_ ? scenario_->states : std::vector<scenario::State>())
      report.states.push_back(state.input->name);
    report.notes = accepted_.finish(names);
    return report;
  }

 private:
  Run run(const std::string& spec_string) {
    const Stopwatch stopwatch;
    const engines::Spec given = engines::Spec::parse(spec_string);
    engines::Spec spec = given;
    Model deployed_model = untouched_;
    Model engine_model = model_;
    if (const std::string path = engines::take_other_model(spec); !path.empty()) {
      deployed_model = io::load_model(path);
      put_in_order(deployed_model);
      engine_model = flattened(deployed_model);
    }
    // No two runs draw the same numbers, so the deployed one must show those that it drew.
    if (const auto draws = names_of_draws(engine_model, trusted_); !draws.empty())
      deployed_model = with_outputs(engine_model, draws);

    Run run{.spec_string = spec_string, .engine = {.name = spec.name}, .findings = notes_};
    Coverage coverage;
    try {
      const size_t cut_out = options_.tap_budget;
      VerifyContext::Setup setup{.spec = given, .trusted = trusted_, .limits = options_.limits};
      setup.explains = options_.explains;
      setup.runs_other_file = engine_model.graph != model_.graph;
      if (!options_.started)
        setup.reopen = [&](const engines::TimeLimits& limits) {
          std::shared_ptr<engines::Engine> engine = probe::open_measured(spec, limits, engines::Need::kBuilding);
          engine->expect(inputs::shape_ranges(model_, options_.inputs));
          if (auto* dump = dynamic_cast<engines::Dump*>(engine.get())) {
            if (spec.options.contains("profile")) dump->declare_precision();
            dump->match(model_, first_feeds_);
          }
          return engine;
        };
      const bool has_several = scenario_ || (samples_.size() > 1 && !samples_[1].is_further);
      engines::Runner runner([&] { return options_.started ? options_.started : setup.reopen(options_.limits); },
                             {.cut_out = cut_out,
                              .taps = std::min(cut_out, SIZE_MAX / kCutOutsOfTaps) * kCutOutsOfTaps,
                              .sessions = has_several ? session_budget(*model_.graph) : 0,
                              .restarts = options_.started ? 0 : kMostRestarts});
      run.engine = runner.info();
      run.findings.append_range(run.engine.findings);
      setup.runs_parts_aside = runner.can_run_aside() && is_large(*model_.graph);
      if (scenario_) play_scenario(runner, deployed_model, run);
      coverage = judge_samples({model_, engine_model, runner, setup}, deployed_model, run);
    } catch (const engines::EngineFailure& failure) {
      run.findings.push_back(failure.finding());
      coverage.record(Coverage::Subject::kRun, "the engine", Coverage::State::kNotJudged, {"it did not start"});
    }
    conclude(*model_.graph, coverage, accepted_, run);
    run.seconds = stopwatch.seconds();
    return run;
  }

  // The engine makes its own steps, so that it is judged on the caches that it will meet. If it refuses the very
  // first run, the usual engine makes them, so that the nodes still get the values of real steps.
  void play_scenario(engines::Runner& runner, const Model& deployed, Run& run) {
    enum class Stepper : uint8_t { kUntried, kOwn, kUsual };
    const auto stepper =
        std::make_shared<Stepper>(scenario::is_slow_to_step(runner.info()) ? Stepper::kUsual : Stepper::kUntried);
    const auto step = [&, stepper, other = scenario::usual_run()](const Model& model, const TensorMap& feeds,
                                                                  std::span<const engines::Carry>) {
      if (*stepper == Stepper::kUsual || model.graph != model_.graph) return other(model, feeds, {});
      const engines::RunResult result = runner.run(deployed, feeds, {.stays_loaded = true});
      const bool refuses_at_once = *stepper == Stepper::kUntried && !result && !result.error().is_fatal();
      *stepper = refuses_at_once ? Stepper::kUsual : Stepper::kOwn;
      if (refuses_at_once) return other(model, feeds, {});
      if (!result) throw engines::EngineFailure(result.error().failure);
      return result->tensors;
    };
    const scenario::Decoder* decoder = scenario_->decoder();
    std::vector<inputs::Sample> further;
    const auto watch = [&](size_t index, const scenario::Transcript& transcript) {
      if (index > 0) return;  // Only the first is loaded while this function runs.
      if (options_.compiled.empty() && !options_.started) further = scenario_->further(transcript, step);
      if (decoder == nullptr) return;
      if (const auto finding = compare_steps_with_prefill(*decoder, transcript, step)) run.findings.push_back(*finding);
    };
    samples_ = scenario::samples_of(scenario_, step, watch);
    first_feeds_ = samples_[0].load(run.findings);
    samples_.append_range(further);
  }

  // The stages that work on one engine.
  struct Stages {
    const VerifyContext& context;
    const Model& deployed_model;
    Evidence& evidence;
    Reporter& reporter;
  };

  Coverage judge_samples(const VerifyContext& context, const Model& deployed_model, Run& run) {
    Reporter reporter(context, reproducers());
    const auto describe = [&](const VerifyContext& scope, const Defect& defect, bool is_on_sample) {
      if (reuses_before_ && context.runner.reuses() > *reuses_before_) throw SeenOnUsedSession();
      Finding finding = reporter.describe(scope, defect, is_on_sample);
      if (options_.on_defect) options_.on_defect(defect, finding);
      return finding;
    };
    Evidence evidence(describe, [&](const Finding& finding) { return accepted_.covers(finding, run.engine.name); });
    if (!context.engine().why_nothing_runs.empty()) {
      run.was_only_built = only_build(context, deployed_model, evidence);
      run.deployed = Deployed::kNotJudged;
      add_evidence(context, evidence, run);
      return std::move(evidence.coverage);
    }
    std::optional<Progress> progress;
    if (samples_.size() > 1) progress.emplace("judging samples", std::ssize(samples_));
    TensorMap before;
    for (size_t i = 0; i < samples_.size(); ++i) {
      const TensorMap feeds = i == 0 ? first_feeds_ : samples_[i].load(run.findings);
      const bool is_only = i == 0 && (samples_.size() == 1 || samples_[1].is_further);
      evidence.start_sample(is_only ? "" : samples_[i].name);
      evidence.steps_follow = scenario_ && i == 0 && samples_.size() > 1;
      const std::optional<Deployed> deployed =
          judge_sample({context, deployed_model, evidence, reporter}, i, feeds, i > 0 ? &before : nullptr);
      before = feeds;
      const Deployed own = deployed.value_or(Deployed::kNotJudged);
      run.deployed = i == 0 ? own : std::max(run.deployed, own);
      if (!deployed) {
        evidence.coverage.record(Coverage::Subject::kRun, "the engine", Coverage::State::kNotJudged,
                                 {"it failed on the model"});
        if (!evidence.steps_follow || context.runner.final_failure()) break;
      }
      if (progress) progress->advance();
    }
    add_evidence(context, evidence, run);
    return std::move(evidence.coverage);
  }

  // For an engine with no device. What it refuses or crashes on is traced all the same. True if it built the model.
  bool only_build(const VerifyContext& context, const Model& deployed_model, Evidence& evidence) const {
    const Progress progress("building the model");
    evidence.coverage.record(Coverage::Subject::kRun, "the engine", Coverage::State::kNotJudged, {"nothing ran"});
    const engines::RunResult result = context.runner.run(deployed_model, first_feeds_);
    Finding finding = engines::nothing_ran(context.engine());
    if (!result) {
      trace_failure(context, evidence, {result.error().failure, context.engine_model, first_feeds_});
      finding.message = "nothing ran";
    } else if (context.engine().shows_in_place) {
      finding.message = "the compiled file was not loaded, and nothing ran";
    }
    evidence.add("", std::move(finding));
    return result && !context.engine().shows_in_place;
  }

  // None if the engine failed on the model, so that no further sample can be judged.
  std::optional<Deployed> judge_sample(const Stages& stages, size_t index, TensorMap feeds, const TensorMap* before) {
    const auto& [context, deployed_model, evidence, reporter] = stages;
    const size_t reuses = context.runner.reuses();
    // The taps are fetched while the whole model loads, unless they need its random draws.
    std::unique_ptr<engines::TapSource> taps =
        context.setup.runs_parts_aside && draws_.empty() ? start_taps(context, evidence, feeds) : nullptr;

    // A dump is one run, whose last taps are its outputs.
    const auto runs = context.dump != nullptr
                          ? DeployedRuns()
                          : run_deployed(context, deployed_model, feeds, before, index + 1 < samples_.size());
    if (!runs) {
      taps.reset();
      const engines::FailedRun& failed = runs.error();
      if (trace_failure(context, evidence, {failed.failure, context.engine_model, failed.feeds}))
        judge_nodes(context, evidence, feeds, *start_taps(context, evidence, feeds));
      return std::nullopt;
    }
    if (index == 0) evidence.findings.append_range(runs->first.findings);
    std::vector<TensorMap> results;
    for (const std::vector<Tensor>& tensors :
         runs->seen.empty() ? std::vector<std::vector<Tensor>>{runs->first.tensors} : runs->seen) {
      TensorMap& outputs = results.emplace_back();
      for (const auto& [output, tensor] : std::views::zip(deployed_model.graph->outputs, tensors))
        outputs[output->name] = tensor;
    }
    for (const std::string& draw : draws_) {
      if (const auto drawn = results[0].find(draw); drawn != results[0].end() && drawn->second) feeds.insert(*drawn);
    }
    if (context.dump != nullptr) taps = std::make_unique<DumpTaps>(context, evidence, reproducers());
    if (!taps) taps = start_taps(context, evidence, feeds);

    std::optional<numerics::Truth> own;
    const bool is_shared = !scenario_ && draws_.empty() && options_.engines.size() > 1 && index < kMostTruthsKept;
    numerics::Baseline baseline(model_, feeds, context.profile(), is_shared ? truths_[index] : own);
    const TappedRun tapped = judge_taps(stages, feeds, std::move(taps), runs->first.nodes_on_cpu, reuses);
    if (context.dump != nullptr) results = {tapped.outputs};
    for (TensorMap& outputs : results) tapped.settle_open_elements(outputs);

    std::optional<bool> was_unsteady;
    const auto is_unsteady = [&] {
      if (!was_unsteady)
        was_unsteady = !runs->seen.empty() &&
                       trace_if_unsteady(context, evidence, deployed_model, runs->earlier, feeds, runs->seen);
      return *was_unsteady;
    };
    Deployed deployed = Deployed::kNotJudged;
    if (!context.runner.final_failure()) {
      deployed = judge_deployed(context, evidence, baseline, results, tapped, is_unsteady);
      // Under error bars as wide as the values, an answer to other inputs would pass.
      if (runs->is_stale && deployed >= Deployed::kRightInParts && is_unsteady()) deployed = Deployed::kWrong;
      reporter.add_effects(baseline, tapped.is_proven ? tapped.outputs : TensorMap(), evidence.findings);
      tapped.origins.report(*model_.graph, evidence, baseline);
      if (deployed != Deployed::kWrong && deployed != Deployed::kNotJudged)
        warn_of_rounding_damage(context, evidence, baseline, results[0], tapped);
      if (index == 0) warn_of_departures(context, evidence, baseline, results[0]);
    }
    // The engine may have crashed or hung on a part of the model. Converters crash on many graphs that nobody deploys,
    // so with one that costs only the verdict on that part.
    if (const std::optional<engines::FailedRun> failed = context.runner.take_fatal_failure();
        failed && (!context.engine().converts || context.runner.final_failure())) {
      if (!trace_failure(context, evidence, *failed) || context.runner.final_failure()) return std::nullopt;
      context.runner.take_fatal_failure();
    }
    return deployed;
  }

  // A cut-out stays loaded from one sample to the next, so a new fault in it may be one of history, which is no fault
  // of the nodes that show it. The sample is then judged again on fresh sessions.
  TappedRun judge_taps(const Stages& stages, const TensorMap& feeds, std::unique_ptr<engines::TapSource> taps,
                       const std::set<std::string>& on_cpu, size_t reuses_before) {
    const auto& [context, deployed_model, evidence, reporter] = stages;
    if (std::optional<TappedRun> tapped = judge_quantized_dump(context, evidence, feeds, *taps))
      return *std::move(tapped);
    if (context.runner.budgets().sessions == 0) return judge_nodes(context, evidence, feeds, *taps, on_cpu);
    const Evidence before = evidence;
    TappedRun tapped;
    try {
      reuses_before_ = reuses_before;
      tapped = judge_nodes(context, evidence, feeds, *taps, on_cpu);
      reuses_before_.reset();
    } catch (const SeenOnUsedSession&) {
      reuses_before_.reset();
      taps.reset();
      evidence = before;
      context.runner.reuse_sessions(false);
      tapped = judge_nodes(context, evidence, feeds, *start_taps(context, evidence, feeds), on_cpu);
      context.runner.reuse_sessions(true);
    }
    return tapped;
  }

  Reproducers reproducers() { return {options_.reproducers, folders_}; }

  const Options& options_;
  io::Accepted accepted_;
  Model untouched_;
  std::vector<Finding> notes_;  // on the model and its inputs, whatever the engine
  Model model_;
  std::shared_ptr<const scenario::Scenario> scenario_;
  std::vector<inputs::Sample> samples_;  // Those of a scenario are made anew for each engine.
  TensorMap first_feeds_;
  std::set<const Node*> trusted_;
  std::vector<std::string> draws_;
  std::map<size_t, std::optional<numerics::Truth>> truths_;
  std::optional<size_t> reuses_before_;  // set while a fault on a used session ends the judging of the taps
  TakenNames folders_;                   // of reproducers
};

}  // namespace

std::vector<inputs::Sample> further_samples(const Model& model, const inputs::Options& options) {
  std::vector<Finding> notes;
  return scenario::Scenario::of(model, options, notes) ? scenario::further_samples(model, options)
                                                       : further_single_runs(model, options);
}

Report verify(const Options& options) { return verify(options, io::load_model(options.model)); }

Report verify(const Options& options, const Model& model) {
  Options whole = options;
  whole.engines = engines::with_compiled_file(options.engines, options.compiled);
  return Verifier(whole, model).report();
}

}  // namespace assay::verify
