#pragma once

#include "assay/verify/evidence.h"

namespace assay::verify {

// What one session of the untouched model gave on a sample.
struct DeployedRuns {
  engines::RunOutputs first;
  // The outputs of that run, and of those repeats of it that differ. Empty for a model with random nodes.
  std::vector<std::vector<Tensor>> seen;
  TensorMap earlier;      // the inputs of the run before
  bool is_stale = false;  // The outputs are those of the run before, to the last bit.
};

// A session that only ever runs once hides what depends on the run before. So the sample comes after another, and is
// then repeated. `before` is the last sample, if the session has run one. Else the sample's own values come first, in
// other places.
std::expected<DeployedRuns, engines::FailedRun> run_deployed(const VerifyContext& context, const Model& deployed,
                                                             const TensorMap& feeds, const TensorMap* before,
                                                             bool stays_loaded);

}  // namespace assay::verify
