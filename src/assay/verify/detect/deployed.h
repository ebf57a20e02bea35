#pragma once

#include "assay/verify/detect/nodes.h"
#include "assay/verify/report.h"

namespace assay::verify {

// Judges the outputs of the untouched model: right nodes and right windows do not yet make a right model.
// `results` has the outputs of one run, and of repeats that differ from it. Before nodes are blamed for a wrong one,
// `is_unsteady` may find that history or a race is the cause.
Deployed judge_deployed(const VerifyContext& context, Evidence& evidence, numerics::Baseline& baseline,
                        const std::vector<TensorMap>& results, const TappedRun& tapped,
                        const std::function<bool()>& is_unsteady);

}  // namespace assay::verify
