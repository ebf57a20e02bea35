#pragma once

#include "assay/verify/evidence.h"

// Results that are not a function of their inputs.
namespace assay::verify {

// Whether two runs gave the same outputs, up to a few roundings.
bool are_alike(const VerifyContext& context, const std::vector<Tensor>& one, const std::vector<Tensor>& other);

// For a mismatch: runs its part a few more times. If the results vary, it traces that race, adds it to the evidence and
// returns true. `is_whole_run` tells that the wrong result came from a run of this very part.
bool trace_if_racing(const VerifyContext& context, Evidence& evidence, const Mismatch& mismatch, bool is_whole_run);

// For the deployed model, whose session has given `seen` on `feeds` after a run on `earlier`. If a fresh session gives
// something else, this finds whether history or a race is the cause, traces that, and adds it to the evidence. It then
// returns true.
bool trace_if_unsteady(const VerifyContext& context, Evidence& evidence, const Model& deployed,
                       const TensorMap& earlier, const TensorMap& feeds, const std::vector<std::vector<Tensor>>& seen);

}  // namespace assay::verify
