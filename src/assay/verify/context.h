#pragma once

#include <map>
#include <set>

#include "assay/engines/runner.h"
#include "assay/interp/inference.h"
#include "assay/ir/folded.h"
#include "assay/numerics/comparison.h"

namespace assay::engines {
class Dump;
}

namespace assay::verify {

// One engine on one model: what is judged, and by which standard. Nothing here changes while the stages run.
class VerifyContext {
 public:
  struct Setup {
    engines::Spec spec;
    std::set<const Node*> trusted;
    bool runs_parts_aside = false;  // in a second worker, while the first has the whole model
    bool runs_other_file = false;   // an ONNX file that the user named with model=
    bool explains = true;           // whether hypotheses, effects and remedies are looked for
    bool is_body = false;           // The model is a subgraph of the one that the user gave.
    // By label, the conditions of If and Loop nodes that no input of the user's model can change.
    std::map<std::string, bool> fixed_conditions;
    // Starts the engine once more, for a search that makes it crash. Empty if that cannot be done.
    std::function<std::shared_ptr<engines::Engine>(const engines::TimeLimits&)> reopen;
    engines::TimeLimits limits;
  };

  VerifyContext(const Model& judged, const Model& tapped, engines::Runner& engine_runner, Setup how);

  const Model& model;
  const Model& engine_model;  // what the engine is tapped on: `model`, unless the user named another file
  engines::Runner& runner;
  engines::Dump* const dump;  // the engine, if it is a dump
  const Setup setup;
  const FoldedNodes folded;  // none, unless the engine has a converter

  [[nodiscard]] const engines::Info& engine() const { return runner.info(); }
  [[nodiscard]] const Profile& profile() const { return engine().profile; }
  [[nodiscard]] Rounding rounding(const Estimate& value) const { return numerics::rounding_of(value, profile()); }
  [[nodiscard]] bool is_output(const Value& value) const { return outputs_.contains(&value); }

  // Whether the engine can be given parts of the model.
  [[nodiscard]] bool can_cut() const { return dump == nullptr && !engine().shows_in_place; }

  // A subgraph of one of the model's nodes, as a model of its own. The outer values that it reads are further inputs.
  [[nodiscard]] const VerifyContext& body(const Node& owner, const Graph& subgraph) const;

  // Those of the values that are inputs of the model.
  [[nodiscard]] TensorMap own_feeds(const TensorMap& values) const;

  [[nodiscard]] std::optional<bool> fixed_condition(const Node& node) const;

  // Runs a part of the model on the engine.
  [[nodiscard]] engines::RunResult run(const Model& part, const TensorMap& feeds,
                                       const engines::Variant& variant = {}) const {
    return runner.run(part, feeds, {.variant = variant, .is_aside = setup.runs_parts_aside});
  }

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

 private:
  struct Body;

  mutable std::map<const Graph*, std::shared_ptr<const Body>> bodies_;  // made when they are first asked for
  std::map<std::string, bool> fixed_conditions_;
  Profile at_tap_;
  Profile unbounded_at_tap_, unbounded_;
  interp::Inference declared_;
  std::set<const Value*> outputs_;
  std::map<std::string_view, const Value*> engine_values_;
};

}  // namespace assay::verify
