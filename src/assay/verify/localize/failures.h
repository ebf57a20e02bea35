#pragma once

#include "assay/verify/evidence.h"

namespace assay::verify {

// Traces a crash, a hang or a refusal to the fewest nodes that cause it, and adds each such cause to the evidence. If
// none is found, the failure is added as it is. The model that failed must have its functions inlined.
// Returns whether the engine can still be asked about the rest of the model.
bool trace_failure(const VerifyContext& context, Evidence& evidence, const engines::FailedRun& failed);

}  // namespace assay::verify
