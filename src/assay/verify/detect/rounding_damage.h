#pragma once

#include "assay/numerics/baseline.h"
#include "assay/verify/detect/nodes.h"

namespace assay::verify {

// Each node may be within its rounding while an output is far from the true one. Warns of that, at the node where most
// of the error arises. `outputs` are those of the model as deployed.
void warn_of_rounding_damage(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline,
                             const TensorMap& outputs, const TappedRun& tapped);

}  // namespace assay::verify
