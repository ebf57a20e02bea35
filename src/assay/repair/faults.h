#pragma once

#include "assay/verify/verify.h"

namespace assay::repair {

// A defect that `verify` found, as a small model that outlives that run.
struct Fault {
  std::string engine;  // as the user gave it
  Finding finding;
  std::shared_ptr<const Model> model;  // null if it was not traced to any nodes
  TensorMap inputs;
  bool is_unsteady = false;  // One run may not show it.
  TensorMap earlier;         // the inputs of the run before, for a fault of history
};

struct Examination {
  verify::Run run;
  std::vector<Fault> faults;
};

// Runs `verify` on one engine. The options name its samples.
Examination examine(const Model& model, const std::string& engine, verify::Options options);

// Whether the finding says that the engine does not give the model's results.
bool needs_repair(const Finding& finding);

}  // namespace assay::repair
