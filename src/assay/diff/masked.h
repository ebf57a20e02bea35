#pragma once

#include "assay/diff/regions.h"

namespace assay::diff {

// A's nodes that compute something else in B, though the outputs agree on this sample, where nothing in B makes up for
// that. Other inputs may well show the difference.
Group masked_changes(const Graph& a, const Graph& b, const Structure& structure, const Regions& regions,
                     const SampledRun& run_a, const SampledRun& run_b);

}  // namespace assay::diff
