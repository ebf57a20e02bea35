#pragma once

#include "assay/numerics/baseline.h"
#include "assay/verify/evidence.h"

namespace assay::verify {

// Adds a warning for each design of the engine's measured arithmetic that touches the model, with what it costs at the
// outputs. `outputs` are the engine's own.
void warn_of_departures(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline,
                        const TensorMap& outputs);

}  // namespace assay::verify
