#pragma once

#include "assay/bench/measure.h"

namespace assay::bench {

// Fills in the row's steps, or says why not.
void profile(Row& row, const Plan& plan);

// Which of the graph's nodes each kernel computes. The nodes must be named by their labels.
std::vector<Step> steps_of(const Graph& graph, std::vector<engines::Kernel> kernels);

}  // namespace assay::bench
