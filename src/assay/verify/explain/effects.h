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
std::vector<std::vector<Effect>> effects_of(std::span<const InjectedError> errors, const Model& model,
                                            numerics::Baseline& baseline);

}  // namespace assay::verify
