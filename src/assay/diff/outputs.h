#pragma once

#include "assay/diff/collector.h"
#include "assay/diff/divergence.h"
#include "assay/numerics/baseline.h"

namespace assay::diff {

struct OutputOptions {
  const Structure& structure;
  const numerics::Truth &truth_a, &truth_b;
  bool are_of_models = true;  // and not of subgraphs or other parts

  // Reports what differs inside the If, Loop or Scan at which the models diverge. False if it finds nothing there.
  std::function<bool(const Divergence&)> report_inside;
};

// Compares the outputs that both models have on one sample, and locates where those that differ diverge. Throws if the
// reference cannot run A, or lacks an operator of B.
void compare_outputs(Side a, const Side& b, const OutputOptions& options, Collector& collector);

}  // namespace assay::diff
