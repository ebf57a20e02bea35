#pragma once

#include "assay/ops/compose.h"

// The pieces of operators on quantised tensors. Such an operator is one on floats, between these two.
namespace assay::ops {

// In float32. A scale with several values is for `axis`.
Item dequantize(Composer& k, const Item& q, const Item& scale, const Item& zero, int64_t axis = -1);

// The same for input `first`, whose scale and zero point are the next two inputs.
Item dequantize_input(Composer& k, size_t first, int64_t axis = -1);

// With the scale in input `first`, and the zero point in the next. Without a zero point, to the type `fallback`.
Item quantize_by_input(Composer& k, const Item& x, size_t first, DType fallback);

// The same for sums that an engine keeps in 32 bits, in units of `step`, which broadcasts to them. ONNX lets those
// overflow.
Item quantize_sums(Composer& k, const Item& sums, const Item& step, size_t first);

// QLinearConv.
Item quantized_conv(Composer& k, const Item& image);

}  // namespace assay::ops
