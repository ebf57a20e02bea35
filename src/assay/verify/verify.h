#pragma once

#include "assay/engines/runner.h"
#include "assay/inputs/options.h"
#include "assay/inputs/samples.h"
#include "assay/io/accepted.h"
#include "assay/verify/defect.h"
#include "assay/verify/report.h"

// `assay verify`
namespace assay::verify {

struct Options {
  Path model;
  Path compiled;                     // an engine's own file for that model, if that is what is judged
  std::vector<std::string> engines;  // by default ort, or the compiled file's
  std::vector<std::string> trusted;  // operators, domains and nodes whose results are taken as they come
  inputs::Options inputs;
  engines::TimeLimits limits;
  size_t tap_budget = engines::Budgets::kUsualCutOut;
  Path reproducers = "assay-out";  // empty for none
  io::AcceptedOptions accepted;
  std::shared_ptr<engines::Engine> started;  // The only engine, if the caller has it running already.

  // For a caller that goes on from the defects.
  std::vector<inputs::Sample> samples;  // in place of those that `inputs` gives
  bool explains = true;                 // If not, no hypothesis, effect or setting of the engine is looked for.
  std::function<void(const Defect&, const Finding&)> on_defect;
};

// What is tried besides the samples that the options name: inputs::further_samples(), and a large one if it is needed.
std::vector<inputs::Sample> further_samples(const Model& model, const inputs::Options& options);

Report verify(const Options& options);

// The same for a model in memory, which must be in order.
Report verify(const Options& options, const Model& model);

}  // namespace assay::verify
