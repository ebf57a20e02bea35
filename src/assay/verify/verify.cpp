#include "assay/verify/verify.h"

#include <algorithm>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/compiled.h"
#include "assay/engines/dump/dump.h"
#include "assay/engines/refusal.h"
#include "assay/inputs/bind.h"
#include "assay/inputs/samples.h"
#include "assay/interp/inference.h"
#include "assay/interp/loops.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/verify/deployed.h"
#include "assay/verify/effects.h"
#include "assay/verify/exempt.h"

namespace assay::verify {
namespace {

// With several samples, cut-outs of this many bytes stay loaded.
constexpr size_t kSessionBudget = size_t{1} << 30;

// With several engines, the reference's outputs for this many samples are kept for the next.
constexpr size_t kMostTruthsKept = 16;

// One for each reason, in the order of the graph.
std::vector<Finding> unjudged_findings(const Run& run) {
  std::vector<Finding> findings;
  std::map<std::string, size_t> by_reason;
  for (const auto& [node, reason] : run.unjudged_nodes) {
    const auto [entry, is_new] = by_reason.emplace(reason, findings.size());
    if (is_new) findings.push_back({.rule = Rule::kNodeNotJudged, .severity = Severity::kWarning, .details = {reason}});
    findings[entry->second].nodes.push_back(node);
  }
  for (Finding& finding : findings) {
    finding.message = text("{} could not be judged", abridge(finding.nodes));
    finding.help = finding.details[0].contains(" is unknown")
                       ? "the nodes after it were judged on the engine's values; with --trust NAME the model can pass"
                       : "such a node never counts as right; the nodes after it were judged on the engine's values";
  }
  for (const auto& [output, reason] : run.unjudged_outputs) {
    findings.push_back({.rule = Rule::kOutputNotJudged,
                        .severity = Severity::kWarning,
                        .tensor = output,
                        .message = text("the output \"{}\" of the model as deployed could not be judged", output),
                        .details = {reason},
                        .help = "a fault in the engine's fusions would go unseen"});
  }
  return findings;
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
  dump.match(model);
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
    if (spec.name != "dump") continue;
    if (spec.options.contains("model")) bad_input("a dump runs no model, so it has no option \"model\"");
    return spec;
  }
  return std::nullopt;
}

std::vector<inputs::Sample> samples_for(const Model& model, const Options& options) {
  const std::optional<engines::Spec> dump = first_dump(options);
  if (dump && options.inputs.path.empty()) return {sample_in_dump(*dump, model, options.inputs)};
  std::vector<inputs::Sample> samples = inputs::find_samples(model, options.inputs);
  if (dump && samples.size() > 1) bad_input("a dump is of one run, and there are {} samples", samples.size());
  return samples;
}

class Verifier {
 public:
  explicit Verifier(const Options& options)
      : options_(options),
        accepted_(options.accepted),
        untouched_(io::load_model(options.model)),
        notes_(put_in_order(untouched_)),
        model_(flattened(untouched_)),
        samples_(samples_for(model_, options)),
        first_feeds_(samples_[0].load(notes_)),
        trusted_(trusted_nodes(model_, options.trusted)),
        draws_(names_of_draws(model_, trusted_)) {}

  Report report() {
    Report report{.model = options_.model,
                  .nodes = std::ssize(model_.graph->nodes()),
                  .inputs = interp::types_of(first_feeds_),
                  .is_generated = options_.inputs.path.empty() && !first_dump(options_)};
    for (const inputs::Sample& sample : samples_) report.samples.push_back(sample.name);
    std::vector<std::string> names;
    for (const std::string& spec_string : options_.engines)
      names.push_back(report.runs.emplace_back(run(spec_string)).engine.name);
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
    bool is_finished = false;
    try {
      const std::unique_ptr<engines::Engine> engine = engines::open(spec, options_.limits);
      run.engine = engine->info();
      run.findings.append_range(run.engine.findings);
      engine->expect(inputs::shape_ranges(model_, options_.inputs));
      const size_t session_budget = samples_.size() > 1 ? kSessionBudget : 0;
      const auto is_accepted = [&](const Finding& finding) { return accepted_.covers(finding, run.engine.name); };
      Trial trial(model_, engine_model, *engine,
                  {given, options_.tap_budget, session_budget, options_.reproducers, trusted_, is_accepted}, folders_);
      is_finished = judge_samples(trial, deployed_model, run);
    } catch (const engines::EngineFailure& failure) {
      run.findings.push_back(failure.finding());
    }
    if (is_finished) run.findings.append_range(unjudged_findings(run));
    if (run.nodes_judged == 0 && run.unjudged_nodes.empty() && run.exempt_nodes.empty()) {
      for (const Node* node : model_.graph->nodes())
        run.unjudged_nodes.push_back({node->label, "the engine did not run"});
    }
    remove_repeats(run.findings);
    accepted_.apply(run.findings, run.engine.name);
    give_verdict(run, is_finished);
    run.seconds = stopwatch.seconds();
    return run;
  }

  static void give_verdict(Run& run, bool is_finished) {
    const auto leaves_open = [](const Finding& finding) {
      return finding.rule == Rule::kNodeNotJudged || finding.rule == Rule::kOutputNotJudged ||
             finding.rule == Rule::kDumpLayout;
    };
    const bool is_complete = is_finished && std::ranges::none_of(run.findings, leaves_open);
    run.verdict = is_complete ? Verdict::kOk : Verdict::kIncomplete;
    if (has_errors(run.findings)) run.verdict = Verdict::kWrong;
    run.is_excused = run.verdict == Verdict::kIncomplete && is_finished &&
                     std::ranges::all_of(run.findings | std::views::filter(leaves_open), &Finding::is_accepted);
  }

  // Whether the engine lasted through all of them.
  bool judge_samples(Trial& trial, const Model& deployed_model, Run& run) {
    TensorMap feeds = first_feeds_;
    bool has_lasted = true;
    bool has_begun = false;
    try {
      std::unique_ptr<engines::Session> session;
      std::optional<Progress> progress;
      if (samples_.size() > 1) progress.emplace("judging samples", std::ssize(samples_));
      if (trial.dump != nullptr) trial.findings.append_range(trial.dump->match(model_));
      for (size_t i = 0; i < samples_.size(); ++i) {
        if (i > 0) feeds = samples_[i].load(run.findings);
        trial.start_sample(samples_.size() > 1 ? samples_[i].name : "");
        const TensorMap outputs =
            trial.dump != nullptr ? TensorMap() : run_deployed(trial, deployed_model, session, feeds);
        if (i + 1 == samples_.size()) session.reset();
        has_begun = true;
        const Deployed deployed = judge_sample(trial, i, feeds, outputs);
        run.deployed = i == 0 ? deployed : std::max(run.deployed, deployed);
        if (progress) progress->advance();
      }
    } catch (const engines::EngineFailure& failure) {
      has_lasted = false;
      trial.report("", engines::explain(failure, trial.engine_model, feeds));
      run.deployed = std::max(run.deployed, Deployed::kNotJudged);
    }
    run.findings.append_range(trial.findings);
    if (has_begun) record(trial, run);
    return has_lasted;
  }

  Deployed judge_sample(Trial& trial, size_t index, TensorMap feeds, const TensorMap& outputs) {
    for (const std::string& draw : draws_) {
      if (const auto drawn = outputs.find(draw); drawn != outputs.end() && drawn->second) feeds.insert(*drawn);
    }
    std::optional<numerics::Truth> own;
    const bool is_shared = draws_.empty() && options_.engines.size() > 1 && index < kMostTruthsKept;
    numerics::Baseline baseline(model_, feeds, trial.profile(), is_shared ? truths_[index] : own);
    const TappedRun tapped = judge_nodes(trial, feeds);
    const Deployed deployed = judge_deployed(trial, baseline, trial.dump != nullptr ? tapped.outputs : outputs, tapped);
    add_effects(trial, baseline);
    tapped.origins.report(trial, baseline);
    return deployed;
  }

  static TensorMap run_deployed(Trial& trial, const Model& model, std::unique_ptr<engines::Session>& session,
                                const TensorMap& feeds) {
    const Progress progress("running the model as deployed");
    if (!session) {
      session = trial.engine.load(model);
      trial.findings.append_range(session->findings());
    }
    const std::vector<Tensor> tensors = session->run(feeds);
    TensorMap outputs;
    for (size_t i = 0; i < tensors.size(); ++i) outputs[model.graph->outputs[i]->name] = tensors[i];
    return outputs;
  }

  static void record(const Trial& trial, Run& run) {
    const std::set<const Node*> exempt = record_exempt(trial, run);
    for (const Node* node : trial.model.graph->nodes()) {
      if (exempt.contains(node)) continue;
      if (const auto score = trial.scores.find(node); score != trial.scores.end())
        run.scores.emplace_back(node->label, score->second);
      if (const auto unjudged = trial.unjudged_nodes.find(node); unjudged != trial.unjudged_nodes.end()) {
        run.unjudged_nodes.push_back({node->label, unjudged->second});
      } else {
        ++run.nodes_judged;
      }
    }
    for (const auto& [output, reason] : trial.unjudged_outputs) run.unjudged_outputs.push_back({output, reason});
    if (trial.closest != nullptr) run.closest_node = trial.closest->label;
    run.closest_score = trial.closest_score;
    run.groups_judged = trial.groups_judged;
    run.groups_unjudged = trial.groups_unjudged;
  }

  const Options& options_;
  io::Accepted accepted_;
  Model untouched_;
  std::vector<Finding> notes_;  // on the model and its inputs, whatever the engine
  Model model_;
  std::vector<inputs::Sample> samples_;
  TensorMap first_feeds_;
  std::set<const Node*> trusted_;
  std::vector<std::string> draws_;
  std::map<size_t, std::optional<numerics::Truth>> truths_;
  TakenNames folders_;  // of reproducers
};

}  // namespace

Report verify(const Options& options) {
  Options whole = options;
  whole.engines = engines::with_compiled_file(options.engines, options.compiled);
  return Verifier(whole).report();
}

}  // namespace assay::verify
