#pragma once

#include <string>

#include "assay/verify/evidence.h"

// Where the engine's types are too narrow for the model: values that leave their range, and rounding that adds up.
namespace assay::verify {

// For a result of which `count` values overflow.
Finding overflow(const std::string& subject, int64_t count, const Tensor& got, const Profile& profile);

// Reports each weight or input of the node that the engine cannot even store. `got` is the node's result.
void check_storable(const VerifyContext& context, Evidence& evidence, const Node& node, const interp::Frame& frame,
                    const Tensor& got);

// For a result that only the second look explains.
Finding lost_precision(const Group& group, const numerics::Comparison& comparison);

// For a Comparison::drift.
Finding drifting_sum(const Group& group, const Explanation& drift);

}  // namespace assay::verify
