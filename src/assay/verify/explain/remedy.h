#pragma once

#include "assay/verify/defect.h"

namespace assay::verify {

// Tries each of the engine's variants on the part. `likely` is the remedy of a fault in nodes of the same kind, if
// there is one: where all that it says holds here too, nothing else is tried.
Remedy find_remedy(const VerifyContext& context, const Mismatch& mismatch, const Remedy* likely = nullptr);

}  // namespace assay::verify
