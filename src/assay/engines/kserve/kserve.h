#pragma once

#include "assay/engines/engine.h"

namespace assay::engines::kserve {

// Asks the server what it is.
std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits);

}  // namespace assay::engines::kserve
