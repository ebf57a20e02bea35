#include "assay/ops/quantized.h"

#include <cmath>
#include <limits>
#include <utility>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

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

Item quantize_sums(Composer& k, const Item& sums, const Item& step, size_t first) {
  if (!may_be_equal(broadcast(step.shape(), sums.shape()), sums.shape())) {
    invalid_model("its scales have the shape {}, which does not fit {}", to_text(step.shape()), to_text(sums.shape()));
  }
  Item q = quantize_by_input(k, sums, first, k.c.dtype(0));
  if (!sums.estimate.variance) return q;
  q.estimate.second_look = [y = sums.estimate.values,
                            steps = Reader(step.estimate, sums.estimate.dims(), {})](int64_t i) {
    return std::abs(number_at(y, i) / steps.read(i, 1).value[0]) > INT32_MAX ? std::numeric_limits<double>::infinity()
                                                                             : 0;
  };
  return q;
}

// The bias is in steps of the two scales' product.
Item quantized_conv(Composer& k, const Item& image) {
  const Item step = k("Mul", {k.input(1), k.input(4)});
  const Item bias = k.c.has_input(8) ? dequantize(k, k.input(8), step, {}, 0) : Item();
  const Item y = k.conv(dequantize(k, image, k.input(1), k.input(2), 1), dequantize_input(k, 3, 0), bias);
  Shape along_channels(y.rank() - 1, 1);
  along_channels[0] = product(step.shape());
  return quantize_sums(k, y, Composer::reshape(step, along_channels), 6);
}

}  // namespace assay::ops
