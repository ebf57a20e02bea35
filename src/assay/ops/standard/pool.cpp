#include <limits>
#include <utility>

#include "assay/ops/mapping.h"
#include "assay/ops/sums.h"
#include "assay/ops/window.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

using kernels::Patches;
using kernels::Window;

// An input's values and variance under each tap of a window, a whole plane of places at a time.
class Taps {
 public:
  Taps(const Estimate& x, const Window& window, double padding, const Rounding& rounding)
      : values_(x.values, window, padding),
        places_(count_of(window.output)),
        rounding_(rounding.is_exact() ? nullptr : &rounding) {
    if (x.variance) variance_.emplace(x.variance, window, 0);
  }

  // A result for each plane of the input.
  [[nodiscard]] Estimate map(const EvalContext& c, const std::function<Approx(int64_t plane)>& compute) const {
    return map_rows(c.output_dtype(), c.output_dims(), places_, places_ * count(),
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

void infer(ShapeContext& c) {
  c.require_rank(0, 3);
  const Shape shape = windowed_shape(c, c.shape(0)[1], c.integers("kernel_shape"), c.flag("ceil_mode"));
  c.set_type(c.dtype(0), shape);
  c.set_type(DType::kInt64, shape, 1);
}

// Where in the whole input each maximum lies. The first of equal values counts.
Tensor indices_of_maxima(EvalContext& c, const Window& window, const Taps& taps, const Tensor& maxima) {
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
  const Taps taps(c.input(0), window, -std::numeric_limits<double>::infinity(), rounding);
  Estimate result = taps.map(c, [&](int64_t plane) {
    Approx best = taps.read(plane, 0);
    for (int64_t tap = 1; tap < taps.count(); ++tap) best = max(best, taps.read(plane, tap));
    return best;
  });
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

void evaluate_average(EvalContext& c) {
  c.require_float(0);
  const Window window = window_of(c, c.integers("kernel_shape"));
  const Rounding rounding = c.rounding();
  const Taps taps(c.input(0), window, 0, rounding);
  const Tensor divisors = divisors_of(window, c.flag("count_include_pad"));
  const double weight = rounding.of_sum(taps.count());

  Estimate result = taps.map(c, [&](int64_t plane) {
    Approx total;
    for (int64_t tap = 0; tap < taps.count(); ++tap) {
      const Approx x = taps.read(plane, tap);
      const Vec inherited = x.variance.is_zero() ? total.variance : total.variance + x.variance;
      total = {total.value + x.value, add_square(inherited, weight, x.value), x.rounding};
    }
    total.variance = add_square(total.variance, weight, total.value);
    return total / Approx(Vec::read(divisors, 0, divisors.size()), 0, nullptr);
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

const Register kOps{
    {.name = "MaxPool", .since = 1, .infer = infer, .evaluate = evaluate_max},
    {.name = "AveragePool", .since = 7, .infer = infer, .evaluate = evaluate_average},
};

}  // namespace
}  // namespace assay::ops
