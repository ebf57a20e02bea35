#pragma once

#include "assay/bench/measure.h"

namespace assay::bench {

// Fills in the row's steps from the engine's profiler, or adds a finding that says why it cannot.
void profile(Row& row, const Plan& plan);

}  // namespace assay::bench
