#include <algorithm>
#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"

namespace assay::ops {
namespace {

using FloatRule = Approx (*)(const Approx&, const Approx&);
using IntegerRule = int64_t (*)(DType, int64_t, int64_t);

Approx add(const Approx& a, const Approx& b) { return a + b; }

Approx fold(std::span<const Approx> x, FloatRule rule) { return std::ranges::fold_left(x.subspan(1), x[0], rule); }

void infer_binary(ShapeContext& c) {
  if (c.input_count() != 2) invalid_model("it needs 2 inputs, but has {}", c.input_count());
  like_all_inputs(c);
}

Op folding(std::string_view name, void (*infer)(ShapeContext&), FloatRule on_floats, IntegerRule on_integers) {
  return {.name = name, .since = 7, .infer = infer, .evaluate = [=](EvalContext& c) {
            const DType dtype = c.dtype(0);
            if (c.input_count() == 1) {
              c.set_output(c.input(0));
            } else if (is_float(dtype)) {
              evaluate_formula(c, [&](auto x) { return fold(x, on_floats); });
            } else {
              evaluate_integers(c, [&](int64_t a, int64_t b) { return on_integers(dtype, a, b); });
            }
          }};
}

void require_divisor(int64_t b) {
  if (b == 0) unsupported("it divides an integer by zero, for which ONNX gives no result");
}

// Towards zero, as in C.
int64_t divide(DType dtype, int64_t a, int64_t b) {
  require_divisor(b);
  if (dtype == DType::kUint64) return static_cast<int64_t>(static_cast<uint64_t>(a) / static_cast<uint64_t>(b));
  return b == -1 ? wrapping_multiply(a, -1) : a / b;
}

double floored_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// With fmod the remainder has the sign of a, and without it that of b.
void evaluate_mod(EvalContext& c) {
  const bool fmod = c.flag("fmod");
  const DType dtype = c.dtype(0);
  if (is_float(dtype)) {
    if (!fmod && c.opset() < 28) invalid_model("before opset 28, the remainder of floats needs fmod = 1");
    evaluate_formula(c, [&](std::span<const Approx> x) {
      const auto remainder = [&](double a, double b) { return fmod ? std::fmod(a, b) : floored_remainder(a, b); };
      Approx y = apply([&](const Vec& a) { return each(a, x[1].value, remainder); },
                       fmod ? Accuracy::kExact : Accuracy::kRounded, x[0]);
      // An engine may subtract the divisor's multiple, and that product is rounded at the size of the dividend.
      if (const Rounding* rounding = x[0].rounding)
        y.variance = add_square(y.variance, rounding->unit * rounding->unit / 3, x[0].value - y.value);
      if (x[1].variance.is_zero()) return y;
      y.variance =
          y.variance + inherited_variance([&](const Vec& b) { return each(x[0].value, b, remainder); }, x[1], y.value);
      return y;
    });
    return;
  }
  evaluate_integers(c, [&](int64_t a, int64_t b) {
    const int64_t rest = wrapping_add(a, wrapping_multiply(wrapping_multiply(divide(dtype, a, b), b), -1));
    return !fmod && is_signed(dtype) && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  });
}

int64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) {
    require_divisor(base);
    return base == 1 || base == -1 ? integer_power(base, exponent & 1) : 0;
  }
  int64_t result = 1;
  for (; exponent > 0; exponent >>= 1, base = wrapping_multiply(base, base)) {
    if ((exponent & 1) != 0) result = wrapping_multiply(result, base);
  }
  return result;
}

Vec power(const Vec& base, const Vec& exponent) {
  if (exponent.is_uniform() && exponent[0] == 2) return base * base;
  if (exponent.is_uniform() && exponent[0] == 3) return base * base * base;
  return each(base, exponent, [](double a, double b) { return std::pow(a, b); });
}

void evaluate_pow(EvalContext& c) {
  if (!is_float(c.dtype(0)) && !is_float(c.dtype(1))) {
    evaluate_integers(c, integer_power);
    return;
  }
  evaluate_formula(c, [](std::span<const Approx> x) {
    Approx y = apply([&](const Vec& base) { return power(base, x[1].value); }, Accuracy::kLibrary, x[0]);
    if (x[1].variance.is_zero()) return y;
    y.variance = y.variance + inherited_variance([&](const Vec& e) { return power(x[0].value, e); }, x[1], y.value);
    return y;
  });
}

void evaluate_mean(EvalContext& c) {
  c.require_float(0);
  evaluate_formula(c, [](std::span<const Approx> x) { return fold(x, add) / static_cast<double>(x.size()); });
}

int64_t add_integers(DType /*dtype*/, int64_t a, int64_t b) { return wrapping_add(a, b); }

const Register kArithmeticOps{
    Kind::kElementwise,
    {
        folding("Add", infer_binary, add, add_integers),
        folding("Sum", like_all_inputs, add, add_integers),
        folding(
            "Sub", infer_binary, [](const Approx& a, const Approx& b) { return a - b; },
            [](DType, int64_t a, int64_t b) { return wrapping_add(a, wrapping_multiply(b, -1)); }),
        folding(
            "Mul", infer_binary, [](const Approx& a, const Approx& b) { return a * b; },
            [](DType, int64_t a, int64_t b) { return wrapping_multiply(a, b); }),
        folding(
            "Div", infer_binary, [](const Approx& a, const Approx& b) { return a / b; }, divide),
        folding("Max", like_all_inputs, max, [](DType t, int64_t a, int64_t b) { return is_less(t, a, b) ? b : a; }),
        folding("Min", like_all_inputs, min, [](DType t, int64_t a, int64_t b) { return is_less(t, a, b) ? a : b; }),
        {.name = "Mean", .since = 6, .infer = like_all_inputs, .evaluate = evaluate_mean},
        {.name = "Mod", .since = 10, .infer = infer_binary, .evaluate = evaluate_mod},
        {.name = "Pow",
         .since = 7,
         .infer = [](ShapeContext& c) { c.set_type(c.dtype(0), broadcast(c.shape(0), c.shape(1))); },
         .evaluate = evaluate_pow},
    }};

}  // namespace
}  // namespace assay::ops
