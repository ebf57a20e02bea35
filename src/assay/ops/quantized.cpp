#include "assay/ops/quantized.h"

#include <utility>

namespace assay::ops {

Item dequantize(Composer& k, const Item& q, const Item& scale, const Item& zero, int64_t axis) {
  const auto apply = [&](const Item& factor, const Item& offset) {
    return k("DequantizeLinear", {q, factor, offset},
             {with("axis", axis), with("output_dtype", std::to_underlying(DType::kFloat32))});
  };
  if (!zero || product(zero.shape()) == product(scale.shape())) return apply(scale, zero);
  // One of the two is for the whole tensor.
  const std::optional<Dims> dims = dims_of(product(zero.shape()) == 1 ? scale.shape() : zero.shape());
  if (!dims) throw NotKnown();
  return apply(k("Expand", {scale, list(*dims)}), k("Expand", {zero, list(*dims)}));
}

Item dequantize_input(Composer& k, size_t first, int64_t axis) {
  return dequantize(k, k.input(first), k.input(first + 1), k.input(first + 2), axis);
}

Item quantize_by_input(Composer& k, const Item& x, size_t first, DType fallback) {
  return k("QuantizeLinear", {x, k.input(first), k.input(first + 1)},
           {with("axis", -2), with("output_dtype", std::to_underlying(fallback)),
            with("precision", std::to_underlying(DType::kFloat32))});
}

// The bias is in steps of the two scales' product.
Item quantized_conv(Composer& k, const Item& image) {
  Item bias = k.input(8);
  if (bias) bias = dequantize(k, bias, k("Mul", {k.input(1), k.input(4)}), {}, 0);
  const Item y = k("Conv", {dequantize(k, image, k.input(1), k.input(2), 1), dequantize_input(k, 3, 0), bias},
                   k.attributes({"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}));
  return quantize_by_input(k, y, 6, k.c.dtype(0));
}

}  // namespace assay::ops
