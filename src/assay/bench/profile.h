#pragma once

#include "assay/bench/measure.h"

namespace assay::bench {

// Fills in the row's steps, or says why not.
void profile(Row& row, const Plan& plan);

}  // namespace assay::bench
