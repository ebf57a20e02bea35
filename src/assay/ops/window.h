#pragma once

#include "assay/kernels/patches.h"
#include "assay/ops/context.h"

// The sliding window of a convolution or a pool over input 0, from the attributes that they share: strides,
// dilations, pads and auto_pad.
namespace assay::ops {

// The output's shape: the input's batch, then `channels`, then the spatial sizes.
Shape windowed_shape(ShapeContext& c, const Dim& channels, const Dims& kernel, bool ceil_mode = false);

kernels::Window window_of(EvalContext& c, const Dims& kernel);

// The window over an image that is not the input.
kernels::Window window_over(ShapeContext& c, const Dims& image, const Dims& kernel);

// The same for a transposed convolution, which also has output_padding and output_shape.
Shape transposed_shape(ShapeContext& c, const Dim& channels, const Dims& kernel);

// Its input with gaps and margins put in, over which a window of stride 1 gives the output.
struct Spreading {
  std::vector<Dims> sources;  // for each axis and each new position, the input's position, or -1 for a zero
  kernels::Window window;
};

Spreading spreading_of(EvalContext& c, const Dims& kernel);

}  // namespace assay::ops
