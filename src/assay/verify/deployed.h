#pragma once

#include <expected>

#include "assay/ops/estimate.h"
#include "assay/verify/nodes.h"
#include "assay/verify/report.h"

namespace assay::verify {

// The reference's own outputs for a sample, or else why it has none.
using Truth = std::expected<std::vector<Estimate>, Error>;

// Judges the outputs of the untouched model. Taps keep an engine from fusing nodes, and most of its bugs are in
// fusions, so right nodes do not make a right model.
Deployed judge_deployed(Trial& trial, const TensorMap& feeds, const TensorMap& outputs, const Truth& truth,
                        const TappedRun& tapped);

}  // namespace assay::verify
