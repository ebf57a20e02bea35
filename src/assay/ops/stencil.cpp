#include "assay/ops/stencil.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "assay/base/parallel.h"
#include "assay/tensor/elements.h"

namespace assay::ops {
namespace {

double value_under(const Stencil& stencil, const double* plane, bool takes_largest) {
  double y = takes_largest && !stencil.empty() ? -std::numeric_limits<double>::infinity() : 0;
  for (const auto& [at, weight] : stencil) {
    const double term = weight == 0 ? 0 : weight * plane[at];
    y = takes_largest ? std::max(y, term) : y + term;
  }
  return y;
}

// What the weights, the sum and the plane's own variance add.
double variance_under(const Stencil& stencil, const double* plane, const double* variance, double y, const Sampling& s,
                      const Rounding& r) {
  const auto count = static_cast<double>(std::max<size_t>(stencil.size(), 1));
  double squares = 0;
  double terms = 0;
  double inherited = 0;
  double heaviest = 0;
  for (const auto& [at, weight] : stencil) {
    squares += plane[at] * plane[at];
    terms += weight * weight * plane[at] * plane[at];
    heaviest = std::max(heaviest, std::abs(weight));
    if (variance != nullptr) inherited += weight * weight * variance[at];
  }
  // Weights that are shares of a mean have their errors divided too.
  const double weight_error = s.weight_error * r.unit * std::min(1.0, std::max(4 * heaviest, 4 / count));
  const double total =
      weight_error * weight_error * squares + r.of_sum(std::ssize(stencil)) * (terms + y * y) + inherited;
  return std::isfinite(total) ? total + r.tiny * r.tiny : 0;
}

}  // namespace

Stencil outer_product(const Stencil& outer, const Stencil& inner, int64_t inner_size) {
  require_memory_for(outer.size() * inner.size() * sizeof(Tap));
  Stencil both;
  both.reserve(outer.size() * inner.size());
  for (const Tap& a : outer) {
    for (const Tap& b : inner) both.push_back({a.at * inner_size + b.at, a.weight * b.weight});
  }
  return both;
}

double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

double coordinate_slack(double magnitude, double variance, const Rounding& rounding) {
  constexpr double kRoundings = 4;
  return kRoundings * rounding.accumulator * magnitude + kBar * std::sqrt(variance);
}

Estimate sample(const Estimate& planes, const Sampling& s, const Rounding& rounding) {
  const Tensor values = convert(planes.values, DType::kFloat64);
  Estimate result(Tensor::uninitialized(DType::kFloat64, {s.groups, s.channels, s.places}));
  if (!rounding.is_exact()) result.variance = Tensor::uninitialized(DType::kFloat64, result.dims());
  if (result.values.size() == 0) return result;

  parallel_for(s.groups * s.places, 4096 / s.channels, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t group = i / s.places;
      std::vector<double> lean(s.axes);
      const Stencil exact = s.stencil(group, i % s.places, lean);
      // To either side along each axis, and along all of them.
      std::vector<Stencil> leaning;
      for (int64_t axis = 0; axis <= s.axes && result.variance; ++axis) {
        for (const double side : {-1.0, 1.0}) {
          for (int64_t each = 0; each < s.axes; ++each) lean[each] = each == axis || axis == s.axes ? side : 0;
          leaning.push_back(s.stencil(group, i % s.places, lean));
        }
      }
      for (int64_t channel = 0; channel < s.channels; ++channel) {
        const int64_t start = (s.first_plane(group) + channel) * s.plane_size;
        const double* plane = values.data<double>() + start;
        const int64_t out = (group * s.channels + channel) * s.places + i % s.places;
        const double y = result.values.mutable_data<double>()[out] = value_under(exact, plane, s.takes_largest);
        if (!result.variance) continue;
        double moves = 0;
        for (size_t side = 0; side < leaning.size(); side += 2) {
          const double move = std::max(std::abs(value_under(leaning[side], plane, s.takes_largest) - y),
                                       std::abs(value_under(leaning[side + 1], plane, s.takes_largest) - y));
          if (std::isfinite(move)) moves += move * move;
        }
        const double* variance = planes.variance ? planes.variance.data<double>() + start : nullptr;
        result.variance.mutable_data<double>()[out] =
            variance_under(exact, plane, variance, y, s, rounding) + moves / (kScoreOfFlip * kScoreOfFlip);
      }
    }
  });
  return result;
}

}  // namespace assay::ops
