#pragma once

#include <span>
#include <string_view>

#include "assay/ops/context.h"

// Both tensors are cut into blocks of `block` elements. Block i of the updates goes to block targets[i] of the data.
namespace assay::ops {

// Sets the node's output to the data with those blocks replaced. Where several go to one place, any of them may win.
void set_scattered(EvalContext& c, const Estimate& data, const Estimate& updates, std::span<const int64_t> targets,
                   int64_t block);

// The data with the updates folded in by "add", "mul", "max", "min" or "mean", in any order. A negative target is
// passed over.
Estimate scatter_reduce(const Estimate& data, const Estimate& updates, std::span<const int64_t> targets, int64_t block,
                        std::string_view reduction, const Rounding& rounding);

}  // namespace assay::ops
