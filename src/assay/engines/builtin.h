#pragma once

#include "assay/engines/engine.h"

// The engines of this build.
namespace assay::engines {

std::unique_ptr<Engine> open_dump(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_ort(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_reference(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_sim(Spec spec, const TimeLimits& limits);

}  // namespace assay::engines
