#pragma once

#include "assay/verify/detect/nodes.h"
#include "assay/verify/report.h"

namespace assay::verify {

// Judges the outputs of the untouched model: right nodes and right windows do not yet make a right model.
Deployed judge_deployed(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline,
                        const TensorMap& outputs, const TappedRun& tapped);

}  // namespace assay::verify
