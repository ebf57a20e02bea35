#pragma once

#include "assay/verify/nodes.h"
#include "assay/verify/report.h"

namespace assay::verify {

// Judges the outputs of the untouched model. Taps keep an engine from fusing nodes, and most of its bugs are in
// fusions, so right nodes do not make a right model.
Deployed judge_deployed(Trial& trial, const TensorMap& feeds, const TensorMap& outputs, const TappedRun& tapped);

}  // namespace assay::verify
