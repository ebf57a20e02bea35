#pragma once

#include <optional>
#include <span>

#include "assay/base/finding.h"
#include "assay/ir/graph.h"
#include "assay/ops/estimate.h"
#include "assay/tensor/precision.h"

namespace assay::numerics {

// In 16 bits one value's bar is so wide that it hides a gain of half a percent. This looks at many values together,
// each of which is inside its bar: for a gain in a channel or the whole tensor, and for a 16-bit accumulator. It finds
// nothing in wider types, or after more than a few nodes.
std::optional<Explanation> pooled_fault(std::span<const Node* const> nodes, const Estimate& expected, const Tensor& got,
                                        const Profile& profile);

}  // namespace assay::numerics
