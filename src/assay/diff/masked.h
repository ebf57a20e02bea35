#pragma once

#include "assay/diff/regions.h"

namespace assay::diff {

// The edited nodes of either model for which nothing in the other makes up, though the outputs agree on this sample.
// Other inputs may well show the difference.
Group masked_changes(const Graph& a, const Graph& b, const Structure& structure, const Regions& regions,
                     const SampledRun& run_a, const SampledRun& run_b);

}  // namespace assay::diff
