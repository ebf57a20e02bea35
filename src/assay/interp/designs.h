#pragma once

#include "assay/interp/frame.h"
#include "assay/ops/rounding_mode.h"

// What a profile says of whole operators, beyond the rounding of their steps.
namespace assay::interp {

// Widens the bars of a node's result for an approximation, Winograd's algorithm or a requantiser that rounds twice.
// When imitating, it rounds the result as the operator's family stores it. `frame` has the inputs, and may be null.
void apply_designs(const Node& node, const Frame* frame, const ops::RoundingMode& rounding_mode, Estimate& result);

// Whether the engine may fuse the node with the integer kernel before it, and leave out the quantiser between them.
bool skips_quantizer(const Node& node, const Profile& profile);

// A requantiser that rounds twice may be off by so many units of the integer sum: one where it rounds the scaled sum to
// a whole number, and one where it does so with the bias.
inline constexpr double kUnitsOfSumMissed = 2;

// That in steps of the result, for a QLinearConv or a QLinearMatMul on such an engine. Else 0.
double slack_of_sum(const Node& node, const Frame& frame, const Profile& profile);

// A pointwise Conv on one pixel, as after a global pool, is a matrix product, and an engine may run it as one. This is
// the profile for such a node, if products have the coarser factors.
std::optional<Profile> as_matrix_product(const Node& node, const Frame& frame, const Profile& profile);

}  // namespace assay::interp
