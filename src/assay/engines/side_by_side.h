#pragma once

#include "assay/engines/runner.h"

namespace assay::engines {

struct Job {
  Model model;
  TensorMap feeds;
};

// Runs parts of one model as a single graph in which they share nothing, for an engine whose each load is slow. If
// that fails, each is run alone.
std::vector<RunResult> run_side_by_side(Runner& runner, const std::vector<Job>& jobs, const Runner::Request& request);

}  // namespace assay::engines
