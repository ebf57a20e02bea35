#include <algorithm>
#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/stencil.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Resize works on one axis at a time. Each new value is a weighted sum of a few old ones around its coordinate.
namespace assay::ops {
namespace {

struct Axis {
  int64_t from = 0, to = 0;
  double scale = 1;
  double start = 0, end = 1;  // of a crop
};

struct Method {
  std::string mode, coordinates, rounding;
  double cubic = -0.75, outside = 0;
  bool excludes_outside = false, antialias = false;

  [[nodiscard]] bool crops() const { return coordinates == "tf_crop_and_resize"; }

  explicit Method(ShapeContext& c) : mode(c.choice("mode", {"nearest", "linear", "cubic", "bilinear"})) {
    if (c.opset() < 11) {
      coordinates = "asymmetric";
      return;
    }
    coordinates = c.choice("coordinate_transformation_mode",
                           {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                            "tf_half_pixel_for_nn", "tf_crop_and_resize"});

    rounding = c.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    cubic = c.number("cubic_coeff_a", -0.75F);
    excludes_outside = c.flag("exclude_outside");
    antialias = c.flag("antialias");
    outside = c.number("extrapolation_value", 0);
  }

  [[nodiscard]] double coordinate(const Axis& a, int64_t index) const {
    const auto at = static_cast<double>(index);
    const auto from = static_cast<double>(a.from);
    const auto to = static_cast<double>(a.to);
    if (coordinates == "asymmetric") return at / a.scale;
    if (coordinates == "tf_half_pixel_for_nn") return (at + 0.5) / a.scale;
    if (crops()) return (a.start + (a.end - a.start) * (a.to > 1 ? at / (to - 1) : 0.5)) * (from - 1);
    if (coordinates == "align_corners") return a.to > 1 ? at * (from - 1) / (to - 1) : 0;
    if (coordinates == "pytorch_half_pixel" && a.to == 1) return 0;
    const double centring = coordinates == "half_pixel_symmetric" ? (from - to / a.scale) / 2 : 0;
    return (at + 0.5) / a.scale - 0.5 + centring;
  }

  [[nodiscard]] double nearest(const Axis& a, double x) const {
    if (rounding == "round_prefer_floor") return std::ceil(x - 0.5);
    if (rounding == "round_prefer_ceil") return std::floor(x + 0.5);
    return rounding == "ceil" || (rounding.empty() && a.scale < 1) ? std::ceil(x) : std::floor(x);
  }

  [[nodiscard]] double weight(double distance) const {
    return mode == "cubic" ? cubic_weight(distance, cubic) : std::max(1 - std::abs(distance), 0.0);
  }
};

// For each tap, the old position and the weight at each new position. Past the old ones lies the value for outside.
struct Taps {
  std::vector<Dims> positions;
  std::vector<std::vector<double>> weights;
};

// With each coordinate moved by `shift` times its size.
Taps taps_of(const Method& m, const Axis& a, double shift) {
  const double stretch = m.antialias && m.mode != "nearest" ? std::max(1 / a.scale, 1.0) : 1;
  const int64_t reach = std::llround(std::ceil((m.mode == "cubic" ? 2 : 1) * stretch));
  const int64_t count = m.mode == "nearest" ? 1 : 2 * reach;
  require_memory_for(byte_size(DType::kComplex128, count_of(Dims{count, a.to})));
  Taps taps{std::vector(count, Dims(a.to)), std::vector(count, std::vector<double>(a.to, 1))};
  for (int64_t i = 0; i < a.to; ++i) {
    double x = m.coordinate(a, i);
    x += shift * (std::abs(x) + 1);
    if (!std::isfinite(x)) invalid_model("its region is not finite");
    const bool is_outside = m.crops() && (x < 0 || x > static_cast<double>(a.from - 1));
    const double first = count == 1 ? m.nearest(a, x) : std::floor(x) + 1 - static_cast<double>(reach);
    double total = 0;
    for (int64_t tap = 0; tap < count; ++tap) {
      const double at = first + static_cast<double>(tap);
      const double inside = std::clamp(at, 0.0, static_cast<double>(a.from - 1));
      taps.positions[tap][i] = is_outside ? a.from : static_cast<int64_t>(inside);
      if (count > 1 && !is_outside)
        taps.weights[tap][i] = m.excludes_outside && at != inside ? 0 : m.weight((at - x) / stretch);
      total += taps.weights[tap][i];
    }
    for (auto& weights : taps.weights) weights[i] /= total;
  }
  return taps;
}

Estimate apply_taps(const Estimate& x, size_t axis, const Taps& taps, const Rounding& rounding) {
  const auto take = [&](size_t tap) {
    return x.moved([&](const Tensor& t) { return take_along(t, axis, taps.positions[tap]); });
  };
  if (taps.positions.size() == 1) return take(0);
  Dims along(x.dims().size() - axis, 1);
  along[0] = std::ssize(taps.positions[0]);
  Estimate total(scalar_of(x.dtype, 0));
  for (size_t tap = 0; tap < taps.positions.size(); ++tap) {
    const std::array inputs{total, take(tap), Estimate(tensor_of(DType::kFloat64, along, taps.weights[tap]))};
    total = map_elements(inputs, x.dtype, inputs[1].dims(), rounding, [](std::span<const Approx> p) {
      // A weight is itself computed, from terms of about 1. One of 0 leaves out even an infinite value.
      const Approx weight(p[2].value, p[1].rounding != nullptr ? std::pow(2 * p[1].rounding->unit, 2) : 0, nullptr);
      return p[0] + select(p[2].value, p[1] * weight, 0);
    });
  }
  return total;
}

// Engines compute coordinates in float32, which is exact only where the scale is a power of two. Otherwise the result
// may be that of a coordinate a little to either side, which for `nearest` may be the next value.
Estimate resize_axis(Estimate x, size_t axis, const Method& m, const Axis& a, const Rounding& rounding) {
  if (m.crops()) {
    Dims slice = x.dims();
    slice[axis] = 1;
    const std::array parts{x, Estimate(broadcast_to(scalar_of(DType::kFloat64, m.outside), slice))};
    x = move_together(parts, [&](std::span<const Tensor> t) { return concatenate(t, static_cast<int64_t>(axis)); });
  }
  Estimate y = apply_taps(x, axis, taps_of(m, a, 0), rounding);
  int exponent = 0;
  const bool is_exact = std::frexp(a.scale, &exponent) == 0.5 && m.coordinates != "align_corners" && !m.crops();
  if (rounding.is_exact() || is_exact) return y;
  const double shift = kBar * format_of(DType::kFloat32).unit_roundoff();
  Estimate values = x;
  values.variance = {};
  const std::array inputs{y, apply_taps(values, axis, taps_of(m, a, shift), {}),
                          apply_taps(values, axis, taps_of(m, a, -shift), {})};
  return map_elements(inputs, x.dtype, y.dims(), rounding, [](std::span<const Approx> p) {
    const Vec move = max(abs(p[1].value - p[0].value), abs(p[2].value - p[0].value));
    return Approx(p[0].value, add_square(p[0].variance, 1.001 / (kBar * kBar), move), p[0].rounding);
  });
}

std::vector<double> scales_of(ShapeContext& c) {
  if (c.has("scales")) return {std::from_range, c.numbers("scales")};
  return numbers_of(c.elements(c.opset() < 11 ? 1 : 2));
}

std::vector<Axis> axes_of(ShapeContext& c) {
  const std::optional<Dims> from = dims_of(c.shape(0));
  if (!from) throw NotKnown();
  std::vector<Axis> all;
  for (const int64_t size : *from) all.push_back({.from = size, .to = size});

  const bool has_sizes = is_given(c, 3);
  const std::vector<double> wanted = has_sizes ? numbers_of(c.elements(3)) : scales_of(c);
  const Dims listed = c.integers("axes", indices_below(c.rank(0)));
  if (wanted.size() != listed.size())
    invalid_model("it has {} sizes or scales for {} axes", wanted.size(), listed.size());

  std::vector<double> scales;
  for (size_t i = 0; i < listed.size(); ++i) {
    const auto size = static_cast<double>(all[axis_in(listed[i], c.rank(0))].from);
    scales.push_back(has_sizes && size > 0 ? wanted[i] / size : wanted[i]);
    if (!(scales[i] >= 0 && scales[i] * size < 0x1p56)) invalid_model("it cannot resize by {}", scales[i]);
  }
  const std::string policy = c.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (has_sizes && policy != "stretch" && !scales.empty()) {
    std::ranges::fill(scales, policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales));
  }
  for (size_t i = 0; i < listed.size(); ++i) {
    Axis& a = all[axis_in(listed[i], c.rank(0))];
    a.scale = scales[i];
    if (c.string("coordinate_transformation_mode", "") == "tf_crop_and_resize" && is_given(c, 1)) {
      const std::vector<double> region = numbers_of(c.elements(1));
      if (region.size() != 2 * listed.size()) invalid_model("its region needs a start and an end for each axis");
      a.start = region[i];
      a.end = region[i + listed.size()];
    }
    // Engines multiply in float32, so 10 × 0.7f is 7.
    const double size = a.scale * static_cast<double>(a.from);
    a.to = std::llround(std::min(has_sizes ? size : std::floor(static_cast<float>(size)), 0x1p57));
  }
  return all;
}

Shape resized_symbols(ShapeContext& c) {
  constexpr double kFinest = 1024;  // A multiple of its inverse scales a size exactly.
  Shape shape = c.shape(0);
  const Dims listed = c.integers("axes", indices_below(c.rank(0)));
  const bool has_sizes = is_given(c, 3);
  const std::vector<double> scales = has_sizes ? std::vector<double>() : scales_of(c);
  const Shape sizes = has_sizes ? c.input_sizes(3) : Shape();
  if (sizes.size() + scales.size() != listed.size() || c.string("keep_aspect_ratio_policy", "stretch") != "stretch")
    throw NotKnown();
  for (size_t i = 0; i < listed.size(); ++i) {
    Dim& size = shape[axis_in(listed[i], c.rank(0))];
    if (has_sizes) {
      size = sizes[i];
    } else if (const double steps = scales[i] * kFinest; steps > 0 && steps < 0x1p30 && steps == std::floor(steps)) {
      size = size * static_cast<int64_t>(steps) / static_cast<int64_t>(kFinest);
    } else {
      size = Dim::unknown();
    }
  }
  return shape;
}

void infer_resize(ShapeContext& c) {
  c.set_type(c.dtype(0), Shape(c.rank(0), Dim::unknown()));  // which stands if no more is known
  Shape shape;
  if (dims_of(c.shape(0)) && (!is_given(c, 3) || c.knows_elements(3))) {
    for (const Axis& axis : axes_of(c)) shape.emplace_back(axis.to);
  } else {
    shape = resized_symbols(c);
  }
  c.set_type(c.dtype(0), shape);
  int64_t resized = 0;
  for (size_t i = 0; i < shape.size(); ++i) resized += shape[i] != c.shape(0)[i] ? 1 : 0;
  const std::string mode = c.string("mode", "nearest");
  const int64_t taps = mode == "cubic" ? 4 : 2;
  c.set_cost(mode == "nearest" ? 0 : product(shape) * 2 * taps * resized);
}

Estimate resize(const EvalContext& c, const Method& method, const std::vector<Axis>& axes) {
  const DType dtype = c.dtype(0);
  if (count_of(c.output_dims()) == 0) return Estimate(Tensor::zeros(dtype, c.output_dims()));
  // What is only picked stays in its type. Integers that are blended go through floats.
  const bool widens = !is_float(dtype) && (method.mode != "nearest" || method.crops());
  Estimate x = widens ? Estimate(convert(c.input(0).values, DType::kFloat64)) : c.input(0);
  const Rounding rounding = c.rounding(is_float(dtype) || !is_numeric(dtype) ? dtype : DType::kFloat32);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Axis& a = axes[i];
    if (a.from == 0) invalid_model("it cannot enlarge an axis of size 0");
    if (a.scale != 1 || a.start != 0 || a.end != 1) x = resize_axis(x, i, method, a, rounding);
  }
  return widens ? to_either_integer(x, dtype, c.rounding_mode()) : x;
}

void evaluate_resize(EvalContext& c) {
  const Method method(c);
  c.set_output(resize(c, method, axes_of(c)));
}

const Register kResizeOps{Kind::kCompute,
                          {
                              {.name = "Resize", .since = 10, .infer = infer_resize, .evaluate = evaluate_resize},
                              {.name = "Upsample", .since = 7, .infer = infer_resize, .evaluate = evaluate_resize},
                          }};

}  // namespace
}  // namespace assay::ops
