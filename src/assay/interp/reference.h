#pragma once

#include <cstdint>
#include <vector>

#include "assay/ir/graph.h"
#include "assay/ops/estimate.h"
#include "assay/tensor/precision.h"

// Runs of a whole model, which must be in order. An Error names the node that it came from.
namespace assay::interp {

// The model's outputs, in float64 where they are floats, and without error bars.
std::vector<Estimate> run_reference(const Model& model, const TensorMap& feeds);

// The same, with random noise of `amplitude` standard deviations of each node's own rounding error added to its
// result. The spread of a few such runs is what rounding can do to the outputs.
std::vector<Estimate> run_with_noise(const Model& model, const TensorMap& feeds, const Profile& profile,
                                     double amplitude, uint64_t seed);

}  // namespace assay::interp
