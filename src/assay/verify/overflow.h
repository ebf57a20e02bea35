#pragma once

#include <string>

#include "assay/verify/trial.h"

// Values that leave the range of the engine's types. That is the model's fault, so these are warnings.
namespace assay::verify {

// For a result of which `count` values overflow.
Finding overflow(const std::string& subject, int64_t count, const Tensor& got, const Profile& profile);

// Reports each weight or input of the node that the engine cannot even store. `got` is the node's result.
void check_storable(Trial& trial, const Node& node, const interp::Frame& frame, const Tensor& got);

}  // namespace assay::verify
