#pragma once

#include <cmath>

#include "assay/metrics/task.h"

// The uncertainty of scores, by the bootstrap: the examples are drawn again at random, and the scores recomputed.
namespace assay::metrics {

struct Estimated {
  double value = NAN;
  double error = INFINITY;  // its standard error
};

struct Scored {
  std::vector<Estimated> scores;  // for each metric
  // By how much each is worse than that of the first summary. Both see the same draws, so this is far more certain.
  std::vector<Estimated> drops;
};

// One for each summary. Their tallies number their examples from 0 to below `examples`.
std::vector<Scored> bootstrap(std::span<const Summary> summaries, std::span<const MetricInfo> metrics, size_t examples,
                              int draws);

}  // namespace assay::metrics
