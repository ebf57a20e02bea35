#pragma once

#include "assay/ops/compose.h"

// Building blocks for quantised operators, each of which is a float operator between a dequantise and a quantise step.
namespace assay::ops {

// (q − zero) · scale, in float32. A scale with several values runs along `axis`.
Item dequantize(Composer& k, const Item& q, const Item& scale, const Item& zero, int64_t axis = -1);

// Dequantises input `first`, whose scale and zero point are the next two inputs.
Item dequantize_input(Composer& k, size_t first, int64_t axis = -1);

// Quantises with the scale in input `first` and the zero point in the next. Without a zero point, the type is
// `fallback`.
Item quantize_by_input(Composer& k, const Item& x, size_t first, DType fallback);

// Like quantize_by_input(), for sums that an engine accumulates in int32 in units of `step`, which broadcasts to them.
// ONNX lets those overflow, so any result is right where they do.
Item quantize_sums(Composer& k, const Item& sums, const Item& step, size_t first);

// QLinearConv.
Item quantized_conv(Composer& k, const Item& image);

}  // namespace assay::ops
