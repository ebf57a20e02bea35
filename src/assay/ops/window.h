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

// The output's shape for a transposed convolution, which also reads output_padding and output_shape.
Shape transposed_shape(ShapeContext& c, const Dim& channels, const Dims& kernel);

// The outputs that lie a whole number of strides apart form a phase, and share a part of the kernel.
struct Phases {
  int64_t count = 1;
  kernels::Window window;  // of stride 1, which gives every phase
  Dims taps;               // for each phase and each tap of that window, the kernel's tap, or -1 for a zero
  Dims places;             // for each place of the output, its index among [phases, the window's places]
};

Phases phases_of(EvalContext& c, const Dims& kernel);

}  // namespace assay::ops
