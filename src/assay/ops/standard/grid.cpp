#include <algorithm>
#include <cmath>

#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/stencil.h"
#include "assay/ops/window.h"
#include "assay/tensor/elements.h"

// Operators that read an image at coordinates that are themselves data.
namespace assay::ops {
namespace {

struct SampleMethod {
  std::string mode = "linear", padding = "zeros";
  bool aligns_corners = false;

  // Mirrors a coordinate into the image, or moves it to its edge.
  [[nodiscard]] double brought_in(double x, double size) const {
    if (padding == "zeros") return x;
    const double low = aligns_corners ? 0 : -0.5;
    const double span = aligns_corners ? size - 1 : size;
    if (padding == "reflection" && span > 0) x = low + span - std::abs(std::fmod(std::abs(x - low), 2 * span) - span);
    return std::clamp(x, 0.0, size - 1);
  }

  [[nodiscard]] Stencil along(double x, int64_t length) const {
    const auto size = static_cast<double>(length);
    if (!std::isfinite(x)) unsupported("it samples at {}, for which ONNX gives no result", x);
    const int reach = mode.ends_with("cubic") ? 2 : 1;
    if (mode == "nearest") x = std::nearbyint(x);
    Stencil stencil;
    for (int i = 1 - reach; i <= (mode == "nearest" ? 0 : reach) && length > 0; ++i) {
      const double at = std::floor(x) + i;
      const double inside = brought_in(at, size);
      if (inside < 0 || inside >= size) continue;
      stencil.push_back({std::llround(inside), reach == 2 ? cubic_weight(at - x, -0.75) : 1 - std::abs(at - x)});
    }
    return stencil;
  }
};

void infer_grid_sample(ShapeContext& c) {
  c.require_rank(0, 3);
  c.require_rank(1, c.rank(0), c.rank(0));
  unify(c.shape(1).back(), c.rank(0) - 2, "the numbers of coordinates and of spatial axes");
  Shape shape{unify(c.shape(0)[0], c.shape(1)[0], "the batch sizes"), c.shape(0)[1]};
  shape.append_range(part_of(c.shape(1), 1, c.rank(1) - 1));
  c.set_type(c.dtype(0), shape);
  const std::string mode = c.string("mode", "linear");
  Dim taps = mode == "nearest" ? 0 : 1;
  for (int64_t axis = 2; axis < c.rank(0); ++axis) taps = taps * (mode.ends_with("cubic") ? 4 : 2);
  c.set_cost(2 * taps * product(shape));
}

// The grid lists the coordinates of the last axis first, each from -1 to 1.
void evaluate_grid_sample(EvalContext& c) {
  const SampleMethod method{.mode = c.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}),
                            .padding = c.choice("padding_mode", {"zeros", "border", "reflection"}),
                            .aligns_corners = c.flag("align_corners")};
  const Dims& dims = c.dims(0);
  const int64_t axes = c.rank(0) - 2;
  const int64_t places = count_of(c.dims(1), 1, axes + 1);
  const Estimate& grid = c.input(1);
  const Rounding rounding = c.rounding(is_float(c.dtype(0)) ? c.dtype(0) : DType::kFloat32);
  const Rounding of_grid = c.rounding(grid.dtype);
  const auto stencil = [&](int64_t group, int64_t place, const std::vector<double>& lean) {
    Stencil whole{{0, 1}};
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t index = (group * places + place + 1) * axes - 1 - axis;
      const auto size = static_cast<double>(dims[axis + 2]);
      const double half = (method.aligns_corners ? size - 1 : size) / 2;
      const double g = number_at(grid.values, index);
      const double slack = coordinate_slack((std::abs(g) + 1) * half, grid.variance_at(index) * half * half, of_grid);
      const double x = g * half + (size - 1) / 2 + lean[axis] * slack;
      whole = outer_product(whole, method.along(x, dims[axis + 2]), dims[axis + 2]);
    }
    return whole;
  };
  const Estimate y = sample(c.input(0),
                            {.groups = dims[0],
                             .channels = dims[1],
                             .places = places,
                             .plane_size = count_of(dims, 2, axes + 2),
                             .axes = axes,
                             .first_plane = [&](int64_t group) { return group * dims[1]; },
                             .stencil = stencil,
                             .weight_error = method.mode == "nearest" ? 0 : 2.0},
                            rounding);
  c.set_output(is_float(c.dtype(0)) ? y : to_either_integer(y, c.dtype(0), c.rounding_mode()));
}

// theta times the coordinates of each place, with the last axis first and a 1 behind them.
void compose_affine_grid(Composer& k) {
  const Shape size = k.c.input_sizes(1);
  const auto axes = std::ssize(size) - 2;
  const Item theta = k.input(0);
  if (axes < 2 || !may_be_equal(theta.shape(), {size[0], axes, axes + 1})) {
    invalid_model("theta is {}, which does not fit the size {}", to_text(theta.shape()), to_text(size));
  }
  const Shape spatial = part_of(size, 2, axes + 2);
  const bool aligns_corners = k.c.flag("align_corners");
  // From 0 to 2, so that the step to -1 rounds as an engine's does.
  const Item base = k.made(theta.dtype(), {product(spatial), axes + 1}, [&](const Dims& dims) {
    const Dims sizes = dims_of(spatial).value_or(Dims{});
    std::vector<double> values(count_of(dims), 2);
    for (int64_t place = 0; place < dims[0]; ++place) {
      const Dims position = position_of(place, sizes);
      for (int64_t axis = 0; axis < axes; ++axis) {
        const auto at = static_cast<double>(position[axis]);
        const auto count = static_cast<double>(sizes[axis]);
        values[place * dims[1] + axes - 1 - axis] =
            aligns_corners ? 2 * at / std::max(count - 1, 1.0) : (2 * at + 1) / count;
      }
    }
    return tensor_of(DType::kFloat64, dims, values);
  });
  const Item grid = k("MatMul", {k("Sub", {base, Composer::number(theta, 1)}), k.transpose(theta, {0, 2, 1})});
  Shape shape{theta.shape()[0]};
  shape.append_range(spatial);
  shape.emplace_back(axes);
  k.set_output(Composer::reshape(grid, shape));
}

Dims deform_kernel_of(ShapeContext& c) {
  c.require_rank(1, c.rank(0), c.rank(0));
  const std::optional<Dims> kernel = dims_of(part_of(c.shape(1), 2, c.rank(1)));
  if (!kernel) throw NotKnown();
  if (c.integers("kernel_shape", kernel) != *kernel) invalid_model("kernel_shape does not fit the weights");
  return *kernel;
}

void infer_deform(ShapeContext& c) {
  c.require_rank(0, 3);
  const Dims kernel = deform_kernel_of(c);
  const int64_t groups = c.integer("offset_group", 1);
  require_groups(c.shape(0)[1], groups);
  const Shape shape = windowed_shape(c, c.shape(1)[0], kernel);
  for (const size_t i : {2, 4}) {
    Shape wanted = shape;
    wanted[1] = Dim(groups) * count_of(kernel) * (i == 2 ? std::ssize(kernel) : 1);
    if ((i == 4 && !c.has_input(i)) || may_be_equal(c.shape(i), wanted)) continue;
    invalid_model("input {} has the shape {}, and needs {}", i, to_text(c.shape(i)), to_text(wanted));
  }
  c.set_type(c.common_dtype(), shape);
  c.set_cost(2 * product(shape) * product(part_of(c.shape(1), 1, c.rank(1))));
}

// What lies under each tap is sampled first. That is then the input of a pointwise convolution.
void evaluate_deform(EvalContext& c) {
  const kernels::Window w = window_of(c, deform_kernel_of(c));
  const Dims& dims = c.dims(0);
  const int64_t groups = c.integer("offset_group", 1);
  const int64_t axes = std::ssize(w.kernel);
  const int64_t taps = count_of(w.kernel);
  const int64_t places = count_of(w.output);
  const Estimate& offsets = c.input(2);
  const Rounding rounding = c.rounding();
  const auto stencil = [&](int64_t group, int64_t tap_and_place, const std::vector<double>& lean) {
    const Dims tap = position_of(tap_and_place / places, w.kernel);
    const Dims place = position_of(tap_and_place % places, w.output);
    Stencil whole{{0, 1}};
    for (int64_t i = 0; i < axes; ++i) {
      const int64_t index = ((group * taps + tap_and_place / places) * axes + i) * places + tap_and_place % places;
      const auto base = static_cast<double>(place[i] * w.strides[i] + tap[i] * w.dilations[i] - w.pads_before[i]);
      const double x = base + number_at(offsets.values, index);
      const double slack = coordinate_slack(std::abs(x), offsets.variance_at(index), rounding);
      whole = outer_product(whole, SampleMethod().along(x + lean[i] * slack, w.input[i]), w.input[i]);
    }
    return whole;
  };
  const int64_t channels = dims[1] / groups;
  Estimate sampled = sample(c.input(0),
                            {.groups = dims[0] * groups,
                             .channels = channels,
                             .places = taps * places,
                             .plane_size = count_of(w.input),
                             .axes = axes,
                             .first_plane = [&](int64_t group) { return group * channels; },
                             .stencil = stencil,
                             .weight_error = 1},
                            rounding);
  sampled.dtype = c.dtype(0);

  Composer k(c);
  Item columns(sampled);
  if (c.has_input(4))
    columns = k("Mul", {columns, Composer::reshape(k.input(4), {dims[0] * groups, 1, taps * places})});
  const Item filters = Composer::reshape(k.input(1), {c.dims(1)[0], c.dims(1)[1] * taps, 1});
  columns = Composer::reshape(columns, {dims[0], Dim(dims[1]) * taps, places});
  c.set_output(k("Conv", {columns, filters, k.input(3)}, k.attributes({"group"})).estimate);
}

const Register kGridOps{
    Kind::kCompute,
    {
        composite("AffineGrid", 20, compose_affine_grid),
        {.name = "GridSample", .since = 16, .infer = infer_grid_sample, .evaluate = evaluate_grid_sample},
        {.name = "DeformConv", .since = 19, .infer = infer_deform, .evaluate = evaluate_deform},
    }};

}  // namespace
}  // namespace assay::ops
