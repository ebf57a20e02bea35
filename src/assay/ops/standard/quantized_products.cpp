#include "assay/ops/quantized.h"

namespace assay::ops {
namespace {

// An input less its zero point, in float64. A vector of zero points runs along the axis that has `after` axes behind
// it.
Item centred(Composer& k, size_t i, int64_t after) {
  if (!is_integer(k.c.dtype(i))) invalid_model("input {} must hold integers, not {}", i, k.c.dtype(i));
  Item x = k.cast(k.input(i), DType::kFloat64);
  if (!k.c.has_input(i + 2)) return x;
  Item zero = k.cast(k.input(i + 2), DType::kFloat64);
  if (zero.rank() <= 1) {
    Shape shape(std::max<int64_t>(std::min(after + 1, x.rank()), 1), 1);
    shape[0] = product(zero.shape());
    zero = Composer::reshape(zero, shape);
  }
  return k("Sub", {x, zero});
}

// Sums wrap at 32 bits.
void set_sums(Composer& k, const Item& sums) { k.set_output(k.cast(k.cast(sums, DType::kInt64), DType::kInt32)); }

void compose_matmul_integer(Composer& k) {
  k.compute_exactly();
  set_sums(k, k("MatMul", {centred(k, 0, 1), centred(k, 1, 0)}));
}

void compose_conv_integer(Composer& k) {
  k.compute_exactly();
  set_sums(k, k.conv(centred(k, 0, 0), centred(k, 1, k.c.rank(1) - 1)));
}

void compose_quantized_matmul(Composer& k) {
  const Item y = k("MatMul", {dequantize_input(k, 0, -2), dequantize_input(k, 3, -1)});
  k.set_output(quantize_by_input(k, y, 6, k.c.dtype(0)));
}

const Register kQuantizedProductsOps{
    Kind::kCompute,
    {
        composite("MatMulInteger", 10, compose_matmul_integer),
        composite("ConvInteger", 10, compose_conv_integer),
        composite("QLinearMatMul", 10, compose_quantized_matmul),
        composite("QLinearConv", 10, [](Composer& k) { k.set_output(quantized_conv(k, k.input(0))); }),
    }};

}  // namespace
}  // namespace assay::ops
