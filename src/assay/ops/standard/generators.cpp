#include <algorithm>
#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/strings.h"

// Operators that make a tensor out of attributes, shapes or scalars.
namespace assay::ops {
namespace {

Tensor constant_of(ShapeContext& c) {
  const auto list = [](DType dtype, const auto& values) { return tensor_of(dtype, {std::ssize(values)}, values); };
  if (c.has("value_float")) return scalar_of(DType::kFloat32, c.number("value_float"));
  if (c.has("value_int")) return tensor_of(DType::kInt64, {}, std::array{c.integer("value_int")});
  if (c.has("value_ints")) return list(DType::kInt64, c.integers("value_ints"));
  if (c.has("value_floats")) {
    return list(DType::kFloat32, std::vector<double>(std::from_range, c.numbers("value_floats")));
  }
  if (c.has("value_string")) return Tensor::of_strings({}, std::array<std::string_view, 1>{c.string("value_string")});
  if (c.has("value_strings")) return vector_of_strings(c.strings("value_strings"));
  return c.tensor(c.has("sparse_value") ? "sparse_value" : "value");
}

void infer_constant(ShapeContext& c) {
  const Tensor constant = constant_of(c);
  c.set_type(constant.dtype(), shape_of(constant.dims()));
}

Tensor fill_of(ShapeContext& c) {
  const Tensor fill = c.has("value") ? c.tensor("value") : scalar_of(DType::kFloat32, 0);
  if (fill.size() != 1) invalid_model("its value must be one element, not {}", fill.type_text());
  return fill.reshaped({});
}

void evaluate_constant_of_shape(EvalContext& c) {
  c.set_output(Estimate(fill_of(c)).moved([&](const Tensor& fill) { return broadcast_to(fill, c.output_dims()); }));
}

Shape listed_shape(ShapeContext& c) {
  const int64_t rank = c.rank(0);
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t first = bound(c.integer("start", 0));
  return part_of(c.shape(0), first, std::max(first, bound(c.integer("end", rank))));
}

// The results of Shape and Size are known from the shape rule on.
void give_sizes(ShapeContext& c, const Shape& sizes, const Shape& shape) {
  c.set_type(DType::kInt64, shape);
  c.set_sizes(sizes);
}

void infer_shape(ShapeContext& c) {
  const Shape sizes = listed_shape(c);
  give_sizes(c, sizes, {std::ssize(sizes)});
}

void pass_elements_on(EvalContext& c) {
  c.set_output(tensor_of(DType::kInt64, c.output_dims(), c.output_sizes().and_then(dims_of).value_or(Dims{})));
}

// Exporters count in floats too.
Dim whole_number(const ShapeContext& c, size_t i) {
  if (!c.knows_elements(i) || !is_float(c.dtype(i))) return product(c.input_sizes(i));
  const double number = c.input_number(i);
  return std::abs(number) < 0x1p24 && number == std::floor(number) ? static_cast<int64_t>(number) : Dim::unknown();
}

Dim range_length(const ShapeContext& c) {
  if (c.knows_elements(2) && c.input_number(2) == 0) invalid_model("its step is 0");
  if (!c.knows_elements(0) || !c.knows_elements(1) || !c.knows_elements(2)) {
    if (!c.type(0).dims() || !c.type(1).dims() || !c.knows_elements(2)) return Dim::unknown();
    const Dim step = whole_number(c, 2);
    if (!step.is_number()) return Dim::unknown();
    const Dim span = (whole_number(c, 1) - whole_number(c, 0)) * (step.value() > 0 ? 1 : -1);
    const Dim stride = step * (step.value() > 0 ? 1 : -1);
    return larger((span + stride - 1) / stride, 0);
  }
  if (!is_float(c.dtype(0))) {
    const Dim length = 0 - (Dim(c.input_integer(0)) - c.input_integer(1)) / c.input_integer(2);
    return std::max<int64_t>(length.value(), 0);
  }
  const double length = std::ceil((c.input_number(1) - c.input_number(0)) / c.input_number(2));
  if (std::isnan(length) || length > 0x1p56) invalid_model("its range has no end");
  return static_cast<int64_t>(std::max(length, 0.0));
}

void evaluate_range(EvalContext& c) {
  c.ignore("stash_type");
  const bool of_floats = is_float(c.dtype(0));
  Tensor steps = Tensor::uninitialized(DType::kInt64, c.output_dims());
  const int64_t start = of_floats ? 0 : c.input_integer(0);
  const int64_t step = of_floats ? 1 : c.input_integer(2);
  for (int64_t i = 0; i < steps.size(); ++i) steps.mutable_data<int64_t>()[i] = start + i * step;
  if (!of_floats) {
    c.set_output(steps);
    return;
  }
  // An engine may add the step over and over, and those equal terms all round the same way.
  const std::array inputs{Estimate(steps), c.input(0).reshaped({}), c.input(2).reshaped({})};
  const Rounding rounding = c.rounding();
  c.set_output(map_elements(inputs, c.dtype(0), steps.dims(), rounding, [&](std::span<const Approx> x) {
    Approx y = x[1] + x[0] * x[2];
    const Vec drift = x[0].value * max(abs(x[1].value), abs(y.value));
    y.variance = add_square(y.variance, std::pow(rounding.accumulator / kBar, 2), drift);
    return y;
  }));
}

void infer_eye(ShapeContext& c) {
  c.require_rank(0, 2, 2);
  c.set_type(c.has("dtype") ? dtype_from_onnx(c.integer("dtype")) : c.dtype(0), c.shape(0));
}

void evaluate_eye(EvalContext& c) {
  const Dims& dims = c.dims(0);
  const int64_t shift = std::clamp(c.integer("k", 0), -dims[0], dims[1]);
  Tensor eye = Tensor::zeros(DType::kBool, dims);
  for (int64_t row = std::max<int64_t>(-shift, 0); row < std::min(dims[0], dims[1] - shift); ++row) {
    eye.mutable_data<bool>()[row * dims[1] + row + shift] = true;
  }
  c.set_output(std::move(eye));
}

const Register kRange{Kind::kCompute,
                      {{.name = "Range",
                        .since = 11,
                        .infer = [](ShapeContext& c) { c.set_type(c.common_dtype(), {range_length(c)}); },
                        .evaluate = evaluate_range}}};

const Register kGeneratorsOps{
    Kind::kMove,
    {
        {.name = "EyeLike", .since = 9, .infer = infer_eye, .evaluate = evaluate_eye},
        {.name = "Constant", .infer = infer_constant, .evaluate = [](EvalContext& c) { c.set_output(constant_of(c)); }},
        {.name = "ConstantOfShape",
         .since = 9,
         .infer = [](ShapeContext& c) { c.set_type(fill_of(c).dtype(), c.input_sizes(0)); },
         .evaluate = evaluate_constant_of_shape},
        {.name = "Shape", .infer = infer_shape, .evaluate = pass_elements_on},
        {.name = "Size",
         .infer = [](ShapeContext& c) { give_sizes(c, {product(c.shape(0))}, {}); },
         .evaluate = pass_elements_on},
    }};

}  // namespace
}  // namespace assay::ops
