#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"

namespace assay::ops {
namespace {

using enum Accuracy;
using Formula1 = std::function<Approx(const Approx&)>;

// A function of one tensor. Without an integer rule it is defined for floats only.
Op unary(std::string_view name, const Formula1& on_floats, int64_t (*on_integers)(DType, int64_t) = nullptr) {
  return {.name = name, .since = 6, .infer = like_first_input, .evaluate = [=](EvalContext& c) {
            const DType dtype = c.dtype(0);
            if (is_integer(dtype) && on_integers != nullptr) {
              evaluate_integers(c, [&](int64_t x, int64_t) { return on_integers(dtype, x); });
            } else {
              c.require_float(0);
              evaluate_unary(c, on_floats);
            }
          }};
}

// Unlike Exp and Log with an Add, these must keep the digits of a small result.
Op near_zero(std::string_view name, Vec (*kernel)(const Vec&)) {
  Op op = unary(name, [=](const Approx& x) {
    return apply([&](const Vec& v) { return select(equal(v, 0), v, kernel(v)); }, kLibrary, x);
  });
  op.since = 29;
  return op;
}

Formula1 stepwise(Vec (*kernel)(const Vec&)) {
  return [=](const Approx& x) { return decide(kernel, x); };
}

// ONNX had it for integers too, until opset 13.
void evaluate_erf(EvalContext& c) {
  const Estimate y =
      map_elements(c.inputs(), DType::kFloat64, c.dims(0), c.rounding(), [](auto x) { return erf(x[0]); });
  c.set_output(is_float(c.dtype(0)) ? y : to_either_integer(y, c.dtype(0), c.rounding_mode()));
}

// Functions that models rarely use come from the C library.
Formula1 from_libm(double (*function)(double)) {
  return [=](const Approx& x) {
    return apply([&](const Vec& v) { return each(v, 0, [&](double a, double) { return function(a); }); }, kLibrary, x);
  };
}

// Over a wide bar the function turns, so the bar's two ends do not show how far it moves.
Formula1 periodic(Vec (*kernel)(const Vec&)) {
  return [=](const Approx& x) {
    Approx y = apply(kernel, kAbsolute, x);
    if (y.rounding == nullptr) return y;
    const Vec own = add_square(x.variance, std::pow(y.rounding->unit, 2), x.value);
    y.variance = select(less(1 / (kBar * kBar), own), max(y.variance, min(own, 4 / (kBar * kBar))), y.variance);
    return y;
  };
}

// Where a pole lies within the argument's bar, any value is right.
Approx tangent(const Approx& x) {
  Approx y = from_libm(std::tan)(x);
  if (y.rounding == nullptr) return y;
  const Vec reach = sqrt(add_square(x.variance, std::pow(y.rounding->unit, 2), x.value)) * kBar;
  y.variance = select(less(abs(cos(x.value)), reach), std::pow(y.rounding->largest, 2), y.variance);
  return y;
}

const Register kFunctionsOps{
    Kind::kElementwise,
    {
        unary(
            "Neg", [](const Approx& x) { return -x; }, [](DType, int64_t x) { return wrapping_multiply(x, -1); }),
        unary("Abs", abs, [](DType t, int64_t x) { return is_less(t, x, 0) ? wrapping_multiply(x, -1) : x; }),
        unary("Sign", stepwise(sign), [](DType t, int64_t x) -> int64_t { return is_less(t, x, 0) ? -1 : x != 0; }),
        unary("Floor", stepwise(kernels::floor)),
        unary("Ceil", stepwise(kernels::ceil)),
        unary("Round", stepwise(kernels::round)),
        unary("Reciprocal", [](const Approx& x) { return 1 / x; }),
        unary("Sqrt", sqrt),
        unary("Exp", exp),
        unary("Log", log),
        near_zero("Expm1", kernels::expm1),
        near_zero("Log1p", kernels::log1p),
        {.name = "Erf", .since = 6, .infer = like_first_input, .evaluate = evaluate_erf},
        unary("Tanh", tanh),
        unary("Sigmoid", sigmoid),
        unary("Sin", periodic(kernels::sin)),
        unary("Cos", periodic(kernels::cos)),
        unary("Tan", tangent),
        unary("Asin", from_libm(std::asin)),
        unary("Acos", from_libm(std::acos)),
        unary("Atan", from_libm(std::atan)),
        unary("Sinh", from_libm(std::sinh)),
        unary("Cosh", from_libm(std::cosh)),
        unary("Asinh", from_libm(std::asinh)),
        unary("Acosh", from_libm(std::acosh)),
        unary("Atanh", from_libm(std::atanh)),
    }};

}  // namespace
}  // namespace assay::ops
