#pragma once

#include <functional>
#include <vector>

#include "assay/ir/graph.h"
#include "assay/ops/rounding_mode.h"

// A variance that is carried through many steps comes out far too small or far too large. So the bars after many steps
// come from samples of what rounding does to them.
namespace assay::interp {

// Widens the bars to cover a sample of rounding, whose errors are `amplitude` times too large. A few samples say little
// about one value, so a float gets at least the tensor's mean square. False if the sample has another shape.
bool widen_to_cover(Estimate& expected, const Tensor& sample, double amplitude = 1);

// Widens them to cover a run in which each node was right. Where that run overflowed, so may another.
void cover_honest_run(Estimate& expected, const Tensor& honest);

// Widens them to cover the last rounding of a computed float, which is always there.
void widen_by_last_rounding(Estimate& expected, const Profile& profile);

// Where a quantiser lies on the way to a value, one flip may be all that differs, at any place. So each value's bar
// is widened to the largest jump that noise of RoundingMode::kAmplitude has caused anywhere.
void widen_to_largest_flip(Estimate& expected, std::span<const Node* const> nodes);

// The results of `compute` in float64, with bars from running it in other regimes. A second look runs it some more.
std::vector<Estimate> with_sampled_bars(const Profile& profile,
                                        const std::function<std::vector<Estimate>(const ops::RoundingMode&)>& compute);

}  // namespace assay::interp
