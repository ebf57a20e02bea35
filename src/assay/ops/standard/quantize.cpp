#include <atomic>
#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/narrow.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Between floats and quantised values: x = (q − zero point) · scale.
namespace assay::ops {
namespace {

// The scale is one for the tensor, one for each position of an axis, or one for each block along it.
void check_parameters(ShapeContext& c) {
  const int64_t block = c.integer("block_size", 0);
  const int64_t given_axis = c.integer("axis", 1);
  if (c.has_input(2) && conflict(product(c.shape(1)), product(c.shape(2)))) {
    invalid_model("the scale is {}, and the zero point {}", to_text(c.shape(1)), to_text(c.shape(2)));
  }
  if (block < 0) invalid_model("block_size cannot be {}", block);
  if (!conflict(product(c.shape(1)), 1) && (block == 0 || c.rank(1) != c.rank(0))) return;
  if (block == 0 && c.rank(1) > 1) {
    require_broadcasts_to(c, 1, c.shape(0));
    return;
  }
  const int64_t axis = c.rank(0) == 1 ? 0 : axis_in(given_axis, c.rank(0));
  Shape wanted = block > 0 ? c.shape(0) : Shape{c.shape(0)[axis]};
  if (block > 0) wanted[axis] = (wanted[axis] - 1) / block + 1;
  if (!may_be_equal(c.shape(1), wanted)) {
    invalid_model("the scale is {}, where {} needs {}", to_text(c.shape(1)), to_text(c.shape(0)), to_text(wanted));
  }
}

// The scale or the zero point, so that it broadcasts to the input.
Estimate parameter(EvalContext& c, size_t i) {
  if (!c.has_input(i)) return Estimate(scalar_of(DType::kFloat64, 0));
  if (c.input(i).values.size() == 1) return c.input(i).reshaped({});
  Estimate given = c.input(i).reshaped(c.dims(1));
  const int64_t block = c.integer("block_size", 0);
  if (block == 0 && c.rank(1) > 1) return given;
  const int64_t axis = c.rank(0) == 1 ? 0 : axis_in(c.integer("axis", 1), c.rank(0));
  if (block == 0) {
    Dims dims(c.rank(0) - axis, 1);
    dims[0] = given.values.size();
    return given.reshaped(dims);
  }
  Dims picks = indices_below(c.dims(0)[axis]);
  for (int64_t& pick : picks) pick /= block;
  return given.moved([&](const Tensor& t) { return take_along(t, axis, picks); });
}

// The type in which an engine computes with a scale.
DType working_type(DType scale) { return is_float(scale) && bits_of(scale) >= 16 ? scale : DType::kFloat32; }

bool is_power_of_two(double x) {
  int exponent = 0;
  return std::frexp(x, &exponent) == 0.5;
}

// ONNX has the quotient in the scale's precision. An engine may multiply by the scale's reciprocal, and may add the
// zero point before it rounds.
Approx in_steps(const Approx& x, const Approx& scale, const Approx& zero, DType precision) {
  Approx steps = x / scale;
  if (precision != DType::kFloat64) {
    Vec rounded = Vec::uninitialized(std::ssize(steps.value.values()));
    format_of(precision).round(steps.value.values(), rounded.mutable_values().data());
    steps.value = steps.value.is_uniform() ? rounded[0] : rounded;
  }
  if (steps.rounding == nullptr) return steps;
  const double unit = steps.rounding->unit;
  if (scale.value.is_uniform() && scale.variance.is_zero() && is_power_of_two(scale.value[0])) {
    steps.variance = x.variance / (scale.value * scale.value);
  }
  steps.variance = add_square(steps.variance, unit * unit, zero.value);
  if (const double slack = steps.rounding->step_slack; slack > 0) {
    steps.variance = add_square(0, 1, sqrt(steps.variance) + slack / kBar);
  }
  return steps;
}

Approx quantized(const Approx& steps, const Approx& zero, DType dtype, bool saturates) {
  Approx q = decide(
      [&](const Vec& t) {
        if (is_float(dtype)) return to_narrow_float(t + zero.value, dtype, saturates);
        return min(max(round(t) + zero.value, lowest_of(dtype)), highest_of(dtype));
      },
      steps);
  if (!zero.variance.is_zero()) q.variance = add_square(0, 1, sqrt(q.variance) + sqrt(zero.variance));
  return q;
}

void infer_quantize(ShapeContext& c) {
  check_parameters(c);
  const DType given = dtype_from_onnx(c.integer("output_dtype", 0));
  const DType fallback = given != DType::kUndefined ? given : DType::kUint8;
  c.set_type(c.has_input(2) ? c.dtype(2) : fallback, c.shape(0));
  c.set_cost(2 * product(c.shape(0)));
}

void evaluate_quantize(EvalContext& c) {
  const DType dtype = c.output_dtype();
  if (is_float(dtype) && bits_of(dtype) > 16) invalid_model("it cannot quantise to {}", dtype);
  const DType given = dtype_from_onnx(c.integer("precision", 0));
  const DType precision = working_type(given != DType::kUndefined ? given : c.dtype(1));
  const Rounding rounding = c.rounding(precision);
  const bool saturates = c.flag("saturate", true);
  std::atomic<bool> has_nan = false;
  const std::array inputs{c.input(0), parameter(c, 1), parameter(c, 2)};
  c.set_output(map_elements(inputs, dtype, c.dims(0), rounding, [&](std::span<const Approx> x) {
    const Approx q = quantized(in_steps(x[0], x[1], x[2], precision), x[2], dtype, saturates);
    if (!is_float(dtype) && std::isnan(sum_of(q.value))) has_nan = true;
    return q;
  }));
  if (has_nan) c.leave_unjudged("it quantises a NaN, for which ONNX gives no result");
}

void infer_dequantize(ShapeContext& c) {
  check_parameters(c);
  const DType given = dtype_from_onnx(c.integer("output_dtype", 0));
  c.set_type(given != DType::kUndefined ? given : working_type(c.dtype(1)), c.shape(0));
  c.require_float(1);
  c.set_cost(2 * product(c.shape(0)));
}

// An engine may compute q·scale − zero·scale. A step that is in doubt counts at its full size, since many may flip.
void evaluate_dequantize(EvalContext& c) {
  const std::array inputs{c.input(0), parameter(c, 1), parameter(c, 2)};
  c.set_output(map_elements(inputs, c.output_dtype(), c.dims(0), c.rounding(), [](std::span<const Approx> x) {
    const Vec doubt = x[0].variance.is_zero() ? x[2].variance : x[0].variance + x[2].variance;
    Approx y = Approx(x[0].value - x[2].value, doubt * (kScoreOfFlip * kScoreOfFlip), x[0].rounding) * x[1];
    if (y.rounding == nullptr || x[2].value.is_zero()) return y;
    y.variance = add_square(y.variance, 2 * std::pow(y.rounding->unit, 2), x[1].value * x[2].value);
    return y;
  }));
}

void infer_dynamic(ShapeContext& c) {
  c.require_float(0);
  c.set_type(DType::kUint8, c.shape(0));
  c.set_type(DType::kFloat32, {}, 1);
  c.set_type(DType::kUint8, {}, 2);
  c.set_cost(4 * product(c.shape(0)));
}

// The range of the input, widened to hold zero, is spread over 255 steps.
void evaluate_dynamic(EvalContext& c) {
  const Rounding rounding = c.rounding(DType::kFloat32);
  const Reader reader(c.input(0), c.dims(0), rounding);
  const Approx all = reader.read(0, c.input(0).values.size());
  const Approx low = max(largest(-all), 0);
  const Approx range = max(largest(all), 0) + low;
  if (!std::isfinite(range.value[0])) c.leave_unjudged("its input is not finite, for which ONNX gives no result");
  // A tensor of zeros has the scale 1. If the engine's zeros may be a little off, its scale may be any.
  Approx scale = range.value[0] > 0 ? range / 255 : Approx(1, all.variance.is_zero() ? 0 : 1, all.rounding);
  scale.value =
      format_of(DType::kFloat32).round(scale.value[0]);  // The steps are those of the scale that is given out.
  const Approx zero = quantized(in_steps(low, scale, 0, DType::kFloat32), 0, DType::kUint8, true);
  const auto scalar = [](const Approx& x) { return map_rows(DType::kFloat64, {}, 1, 1, [&](int64_t) { return x; }); };
  c.set_output(map_elements({&c.input(0), 1}, DType::kUint8, c.dims(0), rounding, [&](std::span<const Approx> x) {
    return quantized(in_steps(x[0], scale, 0, DType::kFloat32), zero, DType::kUint8, true);
  }));
  c.set_output(scalar(scale), 1);
  c.set_output(scalar(zero), 2);
}

const Register kQuantizeOps{
    Kind::kCompute,
    {
        {.name = "QuantizeLinear", .since = 10, .infer = infer_quantize, .evaluate = evaluate_quantize},
        {.name = "DequantizeLinear", .since = 10, .infer = infer_dequantize, .evaluate = evaluate_dequantize},
        {.name = "DynamicQuantizeLinear", .since = 11, .infer = infer_dynamic, .evaluate = evaluate_dynamic},
        {.name = "com.microsoft.QuantizeLinear", .infer = infer_quantize, .evaluate = evaluate_quantize},
        {.name = "com.microsoft.DequantizeLinear", .infer = infer_dequantize, .evaluate = evaluate_dequantize},
    }};

}  // namespace
}  // namespace assay::ops
