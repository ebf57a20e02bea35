#include <limits>
#include <utility>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/ops/window.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

using kernels::Patches;
using kernels::Window;

// An input's values and variance under each tap of a window, a whole plane of places at a time.
class PoolTaps {
 public:
  PoolTaps(const Estimate& x, const Window& window, double padding, const Rounding& rounding)
      : values_(x.values, window, padding),
        places_(count_of(window.output)),
        rounding_(rounding.is_exact() ? nullptr : &rounding) {
    if (x.variance) variance_.emplace(x.variance, window, 0);
  }

  // A result for each plane of the input.
  [[nodiscard]] Estimate map(const EvalContext& c, const std::function<Approx(int64_t plane)>& compute) const {
    return map_rows(c.output_dtype(), c.output_dims(), places_, count_of(Dims{places_, count()}),
                    [&](int64_t begin) { return compute(begin / places_); });
  }

  [[nodiscard]] int64_t count() const { return values_.taps(); }
  [[nodiscard]] const Patches& values() const { return values_; }

  [[nodiscard]] Approx read(int64_t plane, int64_t tap) const {
    return {values_.read(plane, tap, 0, places_), variance_ ? variance_->read(plane, tap, 0, places_) : 0, rounding_};
  }

 private:
  Patches values_;
  std::optional<Patches> variance_;
  int64_t places_;
  const Rounding* rounding_;
};

void infer_pool(ShapeContext& c) {
  c.require_rank(0, 3);
  const Shape shape = windowed_shape(c, c.shape(0)[1], c.integers("kernel_shape"), c.flag("ceil_mode"));
  c.set_type(c.dtype(0), shape);
  c.set_type(DType::kInt64, shape, 1);
  c.set_cost(product(shape) * count_of(c.integers("kernel_shape")));
}

// Where in the whole input each maximum lies. The first of equal values counts.
Tensor indices_of_maxima(EvalContext& c, const Window& window, const PoolTaps& taps, const Tensor& maxima) {
  const int64_t plane_size = count_of(window.input);
  const int64_t places = count_of(window.output);
  Dims strides = strides_of(window.input);
  if (c.flag("storage_order")) {
    strides = strides_of(Dims(window.input.rbegin(), window.input.rend()));
    std::ranges::reverse(strides);
  }
  const Patches where(tensor_of(DType::kInt64, window.input, offsets_of(window.input, strides)), window, -1);
  return map_rows(DType::kInt64, maxima.dims(), places, places * taps.count(),
                  [&](int64_t begin) {
                    const int64_t plane = begin / places;
                    const Vec best = Vec::read(maxima, begin, places);
                    Vec found = 0;
                    for (int64_t tap = taps.count(); tap-- > 0;) {
                      const Vec at = where.read(0, tap, 0, places);
                      found = select(equal(taps.read(plane, tap).value, best) * less(-1, at), at, found);
                    }
                    return Approx(found + static_cast<double>(plane * plane_size), 0, nullptr);
                  })
      .values;
}

void evaluate_max(EvalContext& c) {
  c.ignore("storage_order");
  const Window window = window_of(c, c.integers("kernel_shape"));
  const Rounding rounding = c.rounding();
  const PoolTaps taps(c.input(0), window, -std::numeric_limits<double>::infinity(), rounding);
  Estimate result = taps.map(c, [&](int64_t plane) {
    Approx best = taps.read(plane, 0);
    for (int64_t tap = 1; tap < taps.count(); ++tap) best = max(best, taps.read(plane, tap));
    return best;
  });
  if (c.has_output(1) && c.input(0).variance && c.rounding_mode().kind == RoundingMode::Kind::kBars) near_tie();
  if (c.has_output(1)) c.set_output(indices_of_maxima(c, window, taps, result.values), 1);
  c.set_output(std::move(result));
}

// For each place, the number that its sum is divided by. What ceil_mode adds beyond the padding never counts.
Tensor divisors_of(Window window, bool count_padding) {
  for (size_t i = 0; i < window.input.size() && count_padding; ++i) {
    window.input[i] += std::exchange(window.pads_before[i], 0) + std::exchange(window.pads_after[i], 0);
  }
  const Patches ones(broadcast_to(scalar_of(DType::kFloat64, 1), window.input), window, 0);
  Vec count = 0;
  for (int64_t tap = 0; tap < ones.taps(); ++tap) count = count + ones.read(0, tap, 0, count_of(window.output));
  return tensor_of(DType::kFloat64, window.output, count.values());
}

// The sum of term(x) under the window, at each place of a plane.
Approx window_sum(const PoolTaps& taps, int64_t plane, const Rounding& rounding,
                  const std::function<Approx(const Approx&)>& term) {
  const double weight = rounding.of_sum(taps.count());
  Approx total;
  for (int64_t tap = 0; tap < taps.count(); ++tap) {
    const Approx x = term(taps.read(plane, tap));
    const Vec inherited = x.variance.is_zero() ? total.variance : total.variance + x.variance;
    total = {total.value + x.value, add_square(inherited, weight, x.value), x.rounding};
  }
  total.variance = add_square(total.variance, weight, total.value);
  return total;
}

void evaluate_norm(EvalContext& c) {
  c.require_float(0);
  const Rounding rounding = c.rounding();
  const PoolTaps taps(c.input(0), window_of(c, c.integers("kernel_shape")), 0, rounding);
  const auto p = static_cast<double>(c.integer("p", 2));
  c.set_output(taps.map(c, [&](int64_t plane) {
    return pow(window_sum(taps, plane, rounding, [&](const Approx& x) { return pow(abs(x), p); }), 1 / p);
  }));
}

void evaluate_average(EvalContext& c) {
  c.require_float(0);
  const Window window = window_of(c, c.integers("kernel_shape"));
  const Rounding rounding = c.rounding();
  const PoolTaps taps(c.input(0), window, 0, rounding);
  const Tensor divisors = divisors_of(window, c.flag("count_include_pad"));
  Estimate result = taps.map(c, [&](int64_t plane) {
    return window_sum(taps, plane, rounding, std::identity()) /
           Approx(Vec::read(divisors, 0, divisors.size()), 0, nullptr);
  });
  if (result.variance) {
    result.second_look = [patches = taps.values(), divisors, rounding](int64_t index) {
      const int64_t place = index % divisors.size();
      std::vector<double> terms;
      for (int64_t tap = 0; tap < patches.taps(); ++tap) {
        terms.push_back(patches.read(index / divisors.size(), tap, place, 1)[0] / number_at(divisors, place));
      }
      return second_look_at_sum(terms, rounding);
    };
  }
  c.set_output(std::move(result));
}

// That of the input of a MaxPool with these attributes.
Shape unpooled_shape(ShapeContext& c) {
  c.require_rank(0, 3);
  return transposed_shape(c, c.shape(0)[1], c.integers("kernel_shape"));
}

void infer_unpool(ShapeContext& c) {
  const Shape unpooled = unpooled_shape(c);
  if (!may_be_equal(c.shape(0), c.shape(1))) invalid_model("it needs one index for each value");
  const Shape shape = c.has_input(2) ? c.input_sizes(2) : unpooled;
  if (shape.size() != unpooled.size()) invalid_model("it cannot unpool {} to {}", to_text(c.shape(0)), to_text(shape));
  c.set_type(c.dtype(0), shape);
}

// The indices count in the whole output, also where output_shape gives its shape.
void evaluate_unpool(EvalContext& c) {
  const Dims dims = c.output_dims();
  const Dims indices = c.input_integers(1);
  require_memory_for(byte_size(DType::kInt64, count_of(dims)));
  Dims picks(count_of(dims), -1);
  for (int64_t i = 0; i < std::ssize(indices); ++i) picks[index_in(indices[i], std::ssize(picks))] = i;
  c.set_output(
      c.input(0).moved([&](const Tensor& x) { return take_blocks(x, picks, 1, dims, Tensor::zeros(x.dtype(), {})); }));
}

const Register kPoolOps{Kind::kCompute,
                        {
                            {.name = "LpPool", .since = 2, .infer = infer_pool, .evaluate = evaluate_norm},
                            {.name = "MaxUnpool", .since = 9, .infer = infer_unpool, .evaluate = evaluate_unpool},
                            {.name = "MaxPool", .since = 1, .infer = infer_pool, .evaluate = evaluate_max},
                            {.name = "AveragePool", .since = 7, .infer = infer_pool, .evaluate = evaluate_average},
                        }};

}  // namespace
}  // namespace assay::ops
