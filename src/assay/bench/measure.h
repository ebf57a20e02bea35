#pragma once

#include "assay/bench/row.h"

namespace assay::bench {

struct Plan {
  double seconds = 5;  // for each row, over all its rounds
  int64_t rounds = 10;
  engines::TimeLimits limits;
  bool may_use_caches = false;  // of compiled models, which hide the time to compile
};

// Times the rows in turns, a round each, every one in a worker of its own. What an engine fails at becomes a finding.
void measure(std::span<Row> rows, const Plan& plan);

// The peak of one worker that has loaded and run the models of all these rows. 0 if it could not.
double memory_together(std::span<const Row* const> rows, const Plan& plan);

// The engine of a setup, with the model that it is to be given.
struct Started {
  Started(const Setup& setup, const Plan& plan);

  Model model;
  std::unique_ptr<engines::Engine> engine;
};

}  // namespace assay::bench
