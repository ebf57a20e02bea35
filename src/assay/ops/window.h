#pragma once

#include "assay/kernels/patches.h"
#include "assay/ops/context.h"

// The sliding window of a convolution or a pool over input 0, from the attributes that they share: strides,
// dilations, pads and auto_pad.
namespace assay::ops {

// The output's shape: the input's batch, then `channels`, then the spatial sizes.
Shape windowed_shape(ShapeContext& c, const Dim& channels, const Dims& kernel, bool ceil_mode = false);

kernels::Window window_of(EvalContext& c, const Dims& kernel);

}  // namespace assay::ops
