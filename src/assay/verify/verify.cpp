#include "assay/verify/verify.h"

#include <future>

#include "assay/base/progress.h"
#include "assay/engines/catalogue.h"
#include "assay/engines/refusal.h"
#include "assay/inputs/samples.h"
#include "assay/interp/inference.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/ir/copier.h"
#include "assay/ir/functions.h"
#include "assay/ir/order.h"
#include "assay/verify/deployed.h"

namespace assay::verify {
namespace {

// One for each reason, in the order of the graph.
std::vector<Finding> unjudged_findings(const Run& run) {
  std::vector<Finding> findings;
  std::map<std::string, size_t> by_reason;
  for (const auto& [node, reason] : run.unjudged_nodes) {
    const auto [entry, is_new] = by_reason.emplace(reason, findings.size());
    if (is_new) findings.push_back({.rule = "node-not-judged", .severity = Severity::kWarning, .details = {reason}});
    findings[entry->second].nodes.push_back(node);
  }
  for (Finding& finding : findings) {
    finding.message = text("{} could not be judged", abridge(finding.nodes));
    finding.help = "such a node never counts as right; the nodes after it were judged on the engine's values";
  }
  for (const auto& [output, reason] : run.unjudged_outputs) {
    findings.push_back({.rule = "output-not-judged",
                        .severity = Severity::kWarning,
                        .message = text("the output \"{}\" of the model as deployed could not be judged", output),
                        .details = {reason},
                        .help = "a fault in the engine's fusions would go unseen"});
  }
  return findings;
}

// The outputs of the model's random nodes.
std::vector<const Value*> draws_in(const Model& model) {
  std::vector<const Value*> draws;
  for (const Node* node : model.graph->nodes()) {
    if (!interp::is_random(*node, model)) continue;
    std::ranges::copy_if(node->outputs(), std::back_inserter(draws),
                         [](const Value* value) { return value != nullptr; });
  }
  return draws;
}

// No two runs draw the same numbers, so the deployed one must show those that it drew.
Model showing_draws(const Model& model) {
  Copier copier;
  Model showing = model;
  showing.file.clear();
  showing.graph = copier.copy_values(*model.graph);
  for (const Node* node : model.graph->nodes()) copier.copy_node(*showing.graph, *node);
  for (const Value* draw : draws_in(model)) {
    if (!std::ranges::contains(model.graph->outputs, draw)) showing.graph->outputs.push_back(copier.copy_of(draw));
  }
  return showing;
}

class Verifier {
 public:
  explicit Verifier(const Options& options)
      : options_(options),
        untouched_(io::load_model(options.model)),
        notes_(put_in_order(untouched_)),
        model_(inline_functions(untouched_)),
        samples_(inputs::find_samples(model_, options.inputs)),
        first_feeds_(samples_[0].load(notes_)),
        reproducers_(model_, options.reproducers) {}

  Report report() {
    Report report{
        .model = options_.model, .nodes = std::ssize(model_.graph->nodes()), .inputs = interp::types_of(first_feeds_)};
    for (const inputs::Sample& sample : samples_) report.samples.push_back(sample.name);
    for (const std::string& spelling : options_.engines) report.runs.push_back(run(spelling));
    return report;
  }

 private:
  Run run(const std::string& spelling) {
    const Stopwatch stopwatch;
    engines::Spec spec = engines::Spec::parse(spelling);
    Model deployed_model = untouched_;
    Model engine_model = model_;
    if (const std::string path = spec.take("model"); !path.empty()) {
      deployed_model = io::load_model(path);
      put_in_order(deployed_model);
      engine_model = inline_functions(deployed_model);
    }

    if (!draws_in(engine_model).empty()) deployed_model = showing_draws(engine_model);

    Run run{.spelling = spelling, .engine = {.name = spec.name}, .findings = notes_};
    bool is_finished = false;
    try {
      const std::unique_ptr<engines::Engine> engine = engines::open(spec, options_.limits);
      run.engine = engine->info();
      Trial trial{.model = model_, .engine_model = engine_model, .engine = *engine, .reproducers = reproducers_};
      is_finished = judge_samples(trial, deployed_model, run);
    } catch (const engines::Fault& fault) {
      run.findings.push_back(fault.finding());
    }
    if (is_finished) run.findings.append_range(unjudged_findings(run));
    if (run.nodes_judged == 0 && run.unjudged_nodes.empty()) {
      for (const Node* node : model_.graph->nodes())
        run.unjudged_nodes.push_back({node->label, "the engine did not run"});
    }
    remove_repeats(run.findings);

    const bool is_complete = is_finished && run.unjudged_nodes.empty() && run.unjudged_outputs.empty();
    run.verdict = is_complete ? Verdict::kOk : Verdict::kIncomplete;
    if (has_errors(run.findings)) run.verdict = Verdict::kWrong;
    run.seconds = stopwatch.seconds();
    return run;
  }

  // Whether the engine lasted through all of them.
  bool judge_samples(Trial& trial, const Model& deployed_model, Run& run) {
    TensorMap feeds = first_feeds_;
    const std::vector<const Value*> draws = draws_in(model_);
    bool has_lasted = true;
    bool has_begun = false;
    try {
      std::unique_ptr<engines::Session> session;
      for (size_t i = 0; i < samples_.size(); ++i) {
        if (i > 0) feeds = samples_[i].load(run.findings);
        if (samples_.size() > 1) trial.sample = samples_[i].name;
        // Loading a model keeps one core busy, so the reference runs meanwhile.
        auto deployed_run =
            std::async(std::launch::async, [&] { return run_deployed(trial, deployed_model, session, feeds); });
        Truth truth = draws.empty() ? compute_truth(feeds) : Truth();
        const Progress progress("running the model as deployed");
        const TensorMap outputs = deployed_run.get();
        TensorMap given = feeds;
        for (const Value* draw : draws) {
          if (const auto drawn = outputs.find(draw->name); drawn != outputs.end()) given.insert(*drawn);
        }
        if (!draws.empty()) truth = compute_truth(given);
        if (i + 1 == samples_.size()) session.reset();
        has_begun = true;
        const TappedRun tapped = judge_nodes(trial, given, options_.tap_budget);
        const Deployed deployed = judge_deployed(trial, given, outputs, truth, tapped);
        run.deployed = i == 0 ? deployed : std::max(run.deployed, deployed);
      }
    } catch (const engines::Fault& fault) {
      has_lasted = false;
      trial.report("", engines::explain(fault, trial.engine_model, feeds));
      run.deployed = std::max(run.deployed, Deployed::kNotJudged);
    }
    run.findings.append_range(trial.findings);
    if (has_begun) record(trial, run);
    return has_lasted;
  }

  [[nodiscard]] Truth compute_truth(const TensorMap& feeds) const {
    try {
      return interp::run_reference(model_, feeds);
    } catch (const Error& error) {
      return std::unexpected(error);
    }
  }

  static TensorMap run_deployed(Trial& trial, const Model& model, std::unique_ptr<engines::Session>& session,
                                const TensorMap& feeds) {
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
    for (const Node* node : trial.model.graph->nodes()) {
      if (const auto unjudged = trial.unjudged_nodes.find(node); unjudged != trial.unjudged_nodes.end()) {
        run.unjudged_nodes.push_back({node->label, unjudged->second});
      } else {
        ++run.nodes_judged;
      }
    }
    for (const auto& [output, reason] : trial.unjudged_outputs) run.unjudged_outputs.push_back({output, reason});
    if (trial.closest != nullptr) run.closest_node = trial.closest->label;
    run.closest_score = trial.closest_score;
  }

  const Options& options_;
  Model untouched_;
  std::vector<Finding> notes_;  // on the model and its inputs, whatever the engine
  Model model_;                 // with its functions inlined, so that the nodes in them can be tapped
  std::vector<inputs::Sample> samples_;
  TensorMap first_feeds_;
  Reproducers reproducers_;
};

}  // namespace

Report verify(const Options& options) { return Verifier(options).report(); }

}  // namespace assay::verify
