#pragma once

#include "assay/metrics/task.h"

namespace assay::evaluate {

// A sample as small uint8[height,width,3] pixels, from its file or its tensor. Empty if it is no image.
Tensor picture_of(const metrics::Example& example, const TensorMap& feeds, int64_t row);

// A mask's classes as colours, with the first one clear: uint8[height,width,4].
Tensor coloured(const metrics::Answer& mask);

}  // namespace assay::evaluate
