#pragma once

#include "assay/verify/baseline.h"
#include "assay/verify/trial.h"

namespace assay::verify {

// Says what each of the sample's faults does to the model's outputs: the reference runs with that one fault put in.
void add_effects(Trial& trial, Baseline& baseline);

}  // namespace assay::verify
