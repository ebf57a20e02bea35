#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "assay/base/files.h"
#include "assay/engines/sessions.h"
#include "assay/engines/taps.h"
#include "assay/interp/inference.h"
#include "assay/numerics/comparison.h"

namespace assay::engines {
class Dump;
}

namespace assay::verify {

// What a finding's fault did to one tensor, so that its effect on the outputs can be worked out.
struct InjectedError {
  size_t finding;  // among the trial's
  const Value* value;
  Tensor right, got;
};

// One engine on one model, over all the samples: what the stages share, and what they have found so far.
class Trial {
 public:
  struct Setup {
    engines::Spec spec;
    size_t tap_budget = engines::kUsualTapBudget;
    size_t session_budget = 0;  // see Sessions
    Path reproducers;           // empty for none
    std::set<const Node*> trusted;
    std::function<bool(const Finding&)> is_accepted;  // by the user; empty if none is
  };

  // `folders` has the names that reproducers have taken, which several trials share.
  Trial(const Model& judged, const Model& tapped, engines::Engine& runner, Setup how, TakenNames& folders);

  const Model& model;
  const Model& engine_model;  // what the engine is tapped on: `model`, unless the user named another file
  engines::Engine& engine;
  engines::Dump* dump;  // the same, if it is one
  Setup setup;
  engines::Sessions sessions;
  TakenNames& taken_folders;

  std::string sample;  // the current one's name, if there are several
  std::vector<Finding> findings;
  std::vector<InjectedError> injuries;  // on the current sample

  // Nodes with wrong results. An error "stands" unless the user has accepted it. Only one that stands may end the
  // search at its nodes; any other fault is looked for anew on each sample, so that it hides no new one.
  struct Blame {
    std::set<const Node*> nodes;     // of errors
    std::set<const Node*> rewrites;  // those of them that are right until the engine fuses them
  };
  Blame standing;                // on any sample
  Blame accepted;                // on this one
  std::set<const Node*> blamed;  // all of those, and the nodes of latent faults: windows leave them out

  void start_sample(std::string name);
  [[nodiscard]] bool stands(const Finding& finding) const;

  // Why each of these could not be judged, on at least one sample.
  std::map<const Node*, std::string> unjudged_nodes;
  std::map<std::string, std::string> unjudged_outputs;

  // Groups of nodes that the engine was free to fuse.
  int64_t groups_judged = 0, groups_unjudged = 0;

  // The node that came closest to its bar without passing it.
  const Node* closest = nullptr;
  double closest_score = 0;

  // How far the worst value of each node lay from the reference's, over all samples, in standard deviations.
  std::map<const Node*, double> scores;
  void add_score(const Value& output, double score) {
    double& worst = scores[output.producer()];
    worst = std::max(worst, score);
  }

  [[nodiscard]] const Profile& profile() const { return engine.info().profile; }

  [[nodiscard]] Rounding rounding(const Estimate& value) const { return numerics::rounding_of(value, profile()); }

  [[nodiscard]] bool is_output(const Value& value) const { return outputs_.contains(&value); }

  // Where the engine runs another file: the value of that name there, or null.
  [[nodiscard]] const Value* in_engine_model(const Value& value) const;

  // How the reference computes what the engine is held to: for a node whose own result is judged, and for nodes whose
  // errors are carried on.
  [[nodiscard]] ops::RoundingMode rounding_mode_at_tap() const;
  [[nodiscard]] ops::RoundingMode rounding_mode_in_group() const;

  // One of those two, for an engine that keeps a value finite which its storage cannot hold.
  [[nodiscard]] ops::RoundingMode without_overflow(const ops::RoundingMode& rounding_mode) const;

  // What an engine knows of a value before the model runs.
  [[nodiscard]] const Type& declared_type(const Value& value) const { return declared_.type_of(value); }

  // Adds a finding, unless an earlier sample gave one of that rule and severity, on that subject and those nodes. Null
  // then.
  Finding* report(const std::string& subject, Finding finding);
  [[nodiscard]] bool has_reported(const std::string& subject, const Finding& finding) const {
    return reported_.contains({finding.rule, finding.severity, subject, finding.nodes});
  }

 private:
  Profile at_tap_;
  Profile unbounded_at_tap_, unbounded_;
  interp::Inference declared_;
  std::set<const Value*> outputs_;
  std::map<std::string_view, const Value*> engine_values_;
  std::set<std::tuple<Rule, Severity, std::string, std::vector<std::string>>> reported_;
};

}  // namespace assay::verify
