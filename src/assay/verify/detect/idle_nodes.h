#pragma once

#include <unordered_set>

#include "assay/interp/evaluate.h"
#include "assay/verify/evidence.h"

namespace assay::verify {

// A node that gets only empty tensors, zeros or NaN is idle: a wrong kernel would give the same result as a right one.
// This finds such nodes, and runs them on values of assay's own.
class IdleNodes {
 public:
  IdleNodes(const VerifyContext& context, Evidence& evidence);

  // For nodes whose result `got` was right on `inputs`. Gives the reason if that proves nothing, and no other values
  // do.
  std::optional<std::string> exercise_if_idle(const Group& nodes, const Value& output, const TensorMap& inputs,
                                              const Tensor& got);

  // Runs a node once on its inputs::trial_values(), if it has any. `frame` has its usual inputs.
  void try_near_its_numbers(const Node& node, const interp::Frame& frame);

 private:
  // Whether the nodes were judged.
  bool exercise(const Group& nodes, const Value& output, const TensorMap& inputs,
                const std::vector<std::string>& replaced);

  const VerifyContext& context_;
  Evidence& evidence_;
  // The values that depend on what the inputs hold. Any other is the same in each run, whether it is blank or not.
  std::unordered_set<std::string_view> data_;
};

}  // namespace assay::verify
