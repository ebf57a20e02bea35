#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "assay/base/files.h"
#include "assay/engines/sessions.h"
#include "assay/engines/taps.h"
#include "assay/interp/inference.h"
#include "assay/verify/judge.h"

namespace assay::engines {
class Dump;
}

namespace assay::verify {

// What a finding's fault did to one tensor, so that its effect on the outputs can be worked out.
struct Injury {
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
  std::vector<Injury> injuries;  // on the current sample
  std::set<const Node*> blamed;  // by any finding of a wrong result
  bool has_wrong_rewrite = false;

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

  [[nodiscard]] Rounding rounding(const Estimate& value) const { return rounding_of(value, profile()); }

  [[nodiscard]] bool is_output(const Value& value) const { return outputs_.contains(&value); }

  // Where the engine runs another file: the value of that name there, or null.
  [[nodiscard]] const Value* in_engine_model(const Value& value) const;

  // How the reference computes what the engine is held to: for a node whose own result is judged, and for nodes whose
  // errors are carried on.
  [[nodiscard]] ops::Regime regime_at_tap() const;
  [[nodiscard]] ops::Regime regime_in_group() const;

  // One of those two, for an engine that keeps a value finite which its storage cannot hold.
  [[nodiscard]] ops::Regime without_overflow(const ops::Regime& regime) const;

  // What an engine knows of a value before the model runs.
  [[nodiscard]] const Type& declared_type(const Value& value) const { return declared_.type_of(value); }

  // Adds a finding, unless an earlier sample gave one of that rule on that subject. Null then.
  Finding* report(const std::string& subject, Finding finding);
  [[nodiscard]] bool has_reported(const std::string& rule, const std::string& subject) const {
    return reported_.contains({rule, subject});
  }

 private:
  Profile at_tap_;
  Profile unbounded_at_tap_, unbounded_;
  interp::Inference declared_;
  std::set<const Value*> outputs_;
  std::map<std::string_view, const Value*> engine_values_;
  std::set<std::pair<std::string, std::string>> reported_;
};

}  // namespace assay::verify
