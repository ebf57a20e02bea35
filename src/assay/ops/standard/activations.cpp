#include <cmath>
#include <functional>
#include <numbers>
#include <ranges>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

// An activation on floats. `make` reads the attributes and returns the formula.
template <class Make>
Op activation(std::string_view name, int64_t since, Make make) {
  return {.name = name, .since = since, .infer = like_first_input, .evaluate = [=](EvalContext& c) {
            c.require_float(0);
            evaluate_unary(c, make(c));
          }};
}

template <class Formula1>
Op plain(std::string_view name, int64_t since, Formula1 formula) {
  return activation(name, since, [=](EvalContext&) { return formula; });
}

// An activation with the one attribute alpha.
Op with_alpha(std::string_view name, int64_t since, float fallback, Approx (*formula)(const Approx&, double)) {
  return activation(name, since, [=](EvalContext& c) {
    return [=, alpha = c.number("alpha", fallback)](const Approx& x) { return formula(x, alpha); };
  });
}

Approx hard_sigmoid(const Approx& x, double alpha, double beta) { return min(max(x * alpha + beta, 0), 1); }

Approx leaky(const Approx& x, const Approx& slope) { return select(less(x.value, 0), x * slope, x); }

// Engines subtract 1 from exp(x), which loses the digits of a small result. The reference need not.
Approx exp_minus_one(const Approx& x) {
  return {expm1(x.value), x.rounding != nullptr ? (exp(x) - 1).variance : 0, x.rounding};
}

Approx elu(const Approx& x, double alpha) { return select(less(x.value, 0), exp_minus_one(x) * alpha, x); }

// Engines add 1 to exp(x) before the logarithm, so a small result is right only absolutely. oneDNN and OpenVINO take
// the power of two out of the logarithm, and add it again, which cancels at the size of x until exp(x) underflows.
Approx softplus(const Approx& x) {
  constexpr double kUnderflow = -88;
  Approx y = apply([](const Vec& v) { return max(v, 0) + log1p(exp(-abs(v))); }, Accuracy::kAbsolute, x);
  if (x.rounding == nullptr || x.rounding->is_exact()) return y;
  y.variance = add_square(y.variance, 1, max(min(x.value, 0), kUnderflow) * x.rounding->accumulator);
  return y;
}

// ONNX's function bodies hold their constants in float32, also for a float64 input.
Approx constant_for(const Approx& x, double value) {
  if (x.rounding == nullptr || x.rounding->is_exact() || x.rounding->unit > 0x1p-32) return value;
  const double error = (static_cast<float>(value) - value) / 2;
  return {value, error * error, x.rounding};
}

Approx gelu(const Approx& x) { return x * 0.5 * (erf(x * constant_for(x, 1 / std::numbers::sqrt2)) + 1); }

Approx gelu_by_tanh(const Approx& x) {
  const double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * 0.5 * (tanh((x + x * x * x * constant_for(x, 0.044715)) * constant_for(x, scale)) + 1);
}

auto chosen_gelu(EvalContext& c) { return c.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu_by_tanh : gelu; }

Approx swish(const Approx& x, double alpha) { return x * sigmoid(x * alpha); }

// The activation of a gate, times a value of the same shape. `make` reads the attributes and returns the activation.
template <class Make>
Op gated(std::string_view name, int64_t since, Make make) {
  const auto infer = [](ShapeContext& c) {
    c.require_float(0);
    if (!may_be_equal(c.shape(0), c.shape(1)))
      invalid_model("its inputs must have one shape, but are {} and {}", to_text(c.shape(0)), to_text(c.shape(1)));
    like_all_inputs(c);
  };
  return {.name = name, .since = since, .infer = infer, .evaluate = [=](EvalContext& c) {
            evaluate_formula(c, [gate = make(c)](std::span<const Approx> x) { return gate(x[0]) * x[1]; });
          }};
}

void evaluate_relu(EvalContext& c) {
  if (is_float(c.dtype(0))) {
    evaluate_unary(c, [](const Approx& x) { return max(x, 0); });
  } else {
    evaluate_integers(c, [](int64_t x, int64_t) { return std::max<int64_t>(x, 0); });
  }
}

void infer_prelu(ShapeContext& c) {
  require_broadcasts_to(c, 1, c.shape(0));
  c.set_type(c.common_dtype(), c.shape(0));
}

void evaluate_prelu(EvalContext& c) {
  const DType dtype = c.dtype(0);
  if (is_float(dtype)) {
    evaluate_formula(c, [](std::span<const Approx> x) { return leaky(x[0], x[1]); });
  } else {
    evaluate_integers(c,
                      [&](int64_t x, int64_t slope) { return is_less(dtype, x, 0) ? wrapping_multiply(x, slope) : x; });
  }
}

void infer_clip(ShapeContext& c) {
  for (size_t i = 1; i < c.input_count(); ++i) {
    if (c.has_input(i) && conflict(product(c.shape(i)), 1)) invalid_model("input {} must be one value", i);
  }
  c.set_type(c.common_dtype(), c.shape(0));
}

// Where min is above max, max wins.
void evaluate_clip(EvalContext& c) {
  const DType dtype = c.dtype(0);
  if (!is_float(dtype)) {
    const auto bound = [&](size_t i) { return c.has_input(i) ? std::optional(c.input_integer(i)) : std::nullopt; };
    const auto low = bound(1);
    const auto high = bound(2);
    std::vector<int64_t> values = integers_of(c.input(0).values);
    for (int64_t& x : values) {
      if (low && is_less(dtype, x, *low)) x = *low;
      if (high && is_less(dtype, *high, x)) x = *high;
    }
    c.set_output(tensor_of(dtype, c.dims(0), values));
    return;
  }
  const auto bound = [&](size_t i, std::string_view name, double limit) {
    if (c.opset() >= 11 && c.has_input(i)) return c.input(i).reshaped({});
    return Estimate(scalar_of(DType::kFloat64, c.opset() < 11 && c.has(name) ? c.number(name) : limit));
  };
  const std::array inputs{c.input(0), bound(1, "min", lowest_of(dtype)), bound(2, "max", highest_of(dtype))};
  c.set_output(map_elements(inputs, dtype, c.dims(0), c.rounding(),
                            [](std::span<const Approx> x) { return min(max(x[0], x[1]), x[2]); }));
}

// Its function body negates lambd in the input's type, which wraps if that has no sign.
void evaluate_shrink(EvalContext& c) {
  const double lambd = c.number("lambd", 0.5);
  const double bias = c.number("bias", 0);
  if (!is_float(c.dtype(0))) {
    if (std::isnan(bias)) unsupported("it shifts integers by NaN, for which ONNX gives no result");
    std::vector<int64_t> values = integers_of(c.input(0).values);
    for (auto [value, x] : std::views::zip(values, numbers_of(c.input(0).values))) {
      const double step = x < -lambd ? bias : -bias;
      const double whole = std::trunc(std::clamp(step, -0x1p62, 0x1p62));
      const auto shifted = step == whole ? wrapping_add(value, static_cast<int64_t>(whole))
                                         : static_cast<int64_t>(std::clamp(x + step, -0x1p62, 0x1p62));
      value = x < -lambd || x > lambd ? shifted : 0;
    }
    c.set_output(Estimate(tensor_of(c.dtype(0), c.dims(0), values)));
    return;
  }
  evaluate_unary(c, [&](const Approx& x) {
    const auto side = [&](const Vec& v) { return less(lambd, v) - less(v, -lambd); };
    const auto kept = [&](const Vec& v) { return select(abs(side(v)), v, 0); };
    return apply(kept, Accuracy::kExact, x) - apply(side, Accuracy::kExact, x) * bias;
  });
}

const Register kActivationsOps{
    Kind::kElementwise,
    {
        {.name = "Relu", .since = 6, .infer = like_first_input, .evaluate = evaluate_relu},
        {.name = "Shrink", .since = 9, .infer = like_first_input, .evaluate = evaluate_shrink},
        {.name = "PRelu", .since = 7, .infer = infer_prelu, .evaluate = evaluate_prelu},
        {.name = "Clip", .since = 6, .infer = infer_clip, .evaluate = evaluate_clip},
        plain("Softplus", 1, softplus),
        plain("Softsign", 1, [](const Approx& x) { return x / (abs(x) + 1); }),
        plain("Mish", 18, [](const Approx& x) { return x * tanh(softplus(x)); }),
        plain("HardSwish", 14, [](const Approx& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }),
        with_alpha("LeakyRelu", 6, 0.01F, [](const Approx& x, double alpha) { return leaky(x, alpha); }),
        with_alpha("Elu", 6, 1, elu),
        with_alpha("Celu", 12, 1,
                   [](const Approx& x, double alpha) { return max(x, 0) + min(exp_minus_one(x / alpha) * alpha, 0); }),
        with_alpha("Swish", 24, 1, swish),
        gated("SwiGLU", 28, [](EvalContext& c) { return std::bind_back(swish, c.number("alpha", 1)); }),
        gated("GeGLU", 29, chosen_gelu),
        with_alpha("ThresholdedRelu", 10, 1,
                   [](const Approx& x, double alpha) {
                     return apply([&](const Vec& v) { return select(less(alpha, v), v, 0); }, Accuracy::kExact, x);
                   }),
        activation("Gelu", 20, chosen_gelu),
        activation("HardSigmoid", 6,
                   [](EvalContext& c) {
                     return [alpha = c.number("alpha", 0.2F), beta = c.number("beta", 0.5F)](const Approx& x) {
                       return hard_sigmoid(x, alpha, beta);
                     };
                   }),
        activation("Selu", 6,
                   [](EvalContext& c) {
                     return [alpha = c.number("alpha", 1.67326319F),
                             gamma = c.number("gamma", 1.05070102F)](const Approx& x) { return elu(x, alpha) * gamma; };
                   }),
    }};

}  // namespace
}  // namespace assay::ops
