#pragma once

#include "assay/bench/row.h"

namespace assay::bench {

struct Plan {
  double seconds = 5;  // for each row, over all its rounds
  int64_t rounds = 10;
  engines::TimeLimits limits;
  bool may_use_caches = false;  // of compiled models, which hide the time to compile
};

// Times the rows in interleaved rounds, each row in a worker of its own. An engine's failure becomes a finding.
void measure(std::span<Row> rows, const Plan& plan);

// The peak memory of one worker that has loaded and run the models of all these rows, or 0 if that failed.
double memory_together(std::span<const Row* const> rows, const Plan& plan);

// The engine of a setup, with the model that it is to be given.
struct StartedEngine {
  StartedEngine(const Setup& setup, const Plan& plan);

  Model model;
  std::unique_ptr<engines::Engine> engine;
};

}  // namespace assay::bench
