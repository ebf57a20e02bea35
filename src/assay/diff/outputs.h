#pragma once

#include "assay/diff/collector.h"
#include "assay/diff/divergence.h"

namespace assay::diff {

// Compares the outputs that both models have on one sample, and locates where those that differ diverge. Throws if the
// reference cannot run A, or lacks an operator of B.
void compare_outputs(Side a, const Side& b, const std::vector<Change>& changes, Collector& collector);

}  // namespace assay::diff
