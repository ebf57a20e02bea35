#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

// ONNX gives no result for a float that the integer type cannot hold, and engines differ on it.
void require_in_range(const Tensor& values, DType to) {
  kernels::for_each_piece(values.size(), [&](int64_t begin, int64_t size) {
    const Vec x = Vec::read(values, begin, size);
    for (const double extreme : {min_of(x), max_of(x)}) {
      if (std::trunc(extreme) >= lowest_of(to) && std::trunc(extreme) <= highest_of(to)) continue;
      unsupported("it casts {:.6g} to {}, for which ONNX gives no result", extreme, to);
    }
  });
}

void evaluate(EvalContext& c) {
  const Estimate& x = c.input(0);
  const DType to = c.output_dtype();
  c.ignore("saturate");
  c.ignore("round_mode");
  if (to == x.dtype) {
    c.set_output(x);
    return;
  }
  if (!is_numeric(x.dtype) || !is_numeric(to) || (is_float(to) && bits_of(to) < 16)) {
    unsupported("the reference does not cast {} to {}", x.dtype, to);
  }
  if (!is_float(to)) {
    if (is_float(x.dtype) && to != DType::kBool) require_in_range(x.values, to);
    if (x.variance) {
      const auto decision = [&](const Vec& v) { return to == DType::kBool ? sign(v) : sign(v) * floor(abs(v)); };
      evaluate_unary(c, [&](const Approx& value) { return decide(decision, value); });
    } else {
      c.set_output(convert(x.values, to));
    }
    return;
  }

  // A narrowing cast is part of the model, so the reference rounds too. An engine may skip that rounding.
  const FloatFormat format = format_of(to);
  const int digits = is_float(x.dtype) ? format_of(x.dtype).mantissa_bits : bits_of(x.dtype) - 1;
  const bool is_exact = digits <= format.mantissa_bits && highest_of(x.dtype) <= format.largest();
  if (is_exact || x.dtype == DType::kBool) {
    evaluate_unary(c, [](const Approx& value) { return value; });
    return;
  }
  Estimate result = map_elements({&x, 1}, to, x.dims(), c.rounding(), [](std::span<const Approx> value) {
    return apply([](const Vec& v) { return v; }, Accuracy::kRounded, value[0]);
  });
  result.values = result.rounded();
  c.set_output(std::move(result));
}

const Register kOps{
    {.name = "Cast",
     .since = 6,
     .infer = [](ShapeContext& c) { c.set_type(dtype_from_onnx(c.integer("to")), c.shape(0)); },
     .evaluate = evaluate},
    {.name = "CastLike",
     .since = 15,
     .infer = [](ShapeContext& c) { c.set_type(c.dtype(1), c.shape(0)); },
     .evaluate = evaluate},
};

}  // namespace
}  // namespace assay::ops
