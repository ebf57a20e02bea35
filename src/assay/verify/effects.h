#pragma once

#include "assay/numerics/baseline.h"
#include "assay/verify/trial.h"

namespace assay::verify {

// Says what each of the sample's faults does to the model's outputs: the reference runs with that one fault put in.
void add_effects(Trial& trial, numerics::Baseline& baseline);

}  // namespace assay::verify
