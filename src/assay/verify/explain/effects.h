#pragma once

#include "assay/base/finding.h"
#include "assay/numerics/baseline.h"

namespace assay::verify {

// What a fault did to one tensor.
struct InjectedError {
  const Value* value;
  Tensor right, got;
};

// For each error, how far it alone moves the model's outputs. Empty if the reference cannot run the model.
// `honest` has the outputs of a run in which each node was right, if there was one. They show what rounding does.
std::vector<std::vector<Effect>> effects_of(std::span<const InjectedError> errors, const Model& model,
                                            numerics::Baseline& baseline, const TensorMap& honest);

// Finding::impact, from one error's effects.
double impact_of(std::span<const Effect> effects);

}  // namespace assay::verify
