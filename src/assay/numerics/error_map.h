#pragma once

#include "assay/base/finding.h"
#include "assay/ops/estimate.h"

namespace assay::numerics {

// Where the values of `got` lie that are outside their bars. Empty if there are none.
ErrorMap map_of(const Estimate& expected, const Tensor& got);

}  // namespace assay::numerics
