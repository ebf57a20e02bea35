#include "assay/numerics/patterns.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "assay/base/text.h"
#include "assay/kernels/whole.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"
#include "assay/tensor/statistics.h"

namespace assay::numerics {
namespace {

// A hypothesis may miss this share of the values: those that a second look or a near tie excuses.
constexpr double kExceptions = 0.02;

constexpr int64_t kWidestBorder = 3;
constexpr int64_t kMostAxesPermuted = 5;

template <class Holds>
bool nearly_all(const std::vector<int64_t>& indices, const Holds& holds) {
  const auto misses = static_cast<double>(std::ssize(indices) - std::ranges::count_if(indices, holds));
  return !indices.empty() && misses <= kExceptions * static_cast<double>(indices.size());
}

struct Line {
  double gain = 1, offset = 0;
};

// Least squares, with each value weighted by its bar.
std::array<Line, 3> fitted_lines(const Errors& e, const std::vector<int64_t>& places) {
  double n = 0;
  double x = 0;
  double xx = 0;
  double d = 0;
  double xd = 0;
  for (const int64_t i : places) {
    const double weight = e.deviation[i] > 0 ? 1 / std::pow(std::max(e.deviation[i], 1e-30), 2) : 1;
    n += weight;
    x += weight * e.right[i];
    xx += weight * e.right[i] * e.right[i];
    d += weight * (e.got[i] - e.right[i]);
    xd += weight * e.right[i] * (e.got[i] - e.right[i]);
  }
  const double slope = (n * xd - x * d) / (n * xx - x * x);
  return {{{1 + xd / xx, 0}, {1, d / n}, {1 + slope, (d - slope * x) / n}}};
}

}  // namespace

Errors::Errors(const Estimate& expected, const Tensor& result) : dims(result.dims()), dtype(result.dtype()) {
  using kernels::Vec;
  const double unit = is_float(dtype) ? format_of(dtype).unit_roundoff() : 0;
  const auto deviation_of = [&](const Vec& y, const Vec& variance) {
    return max(expected.variance ? sqrt(variance) : 0, select(is_finite(y), abs(y) * (unit / kBar), 0));
  };
  storage_ = {convert(expected.values, DType::kFloat64), convert(result, DType::kFloat64),
              kernels::combine(expected.values, expected.variance ? expected.variance : expected.values, deviation_of)};
  for (const auto [span, tensor] : std::views::zip(std::array{&right, &got, &deviation}, storage_))
    *span = {tensor.data<double>(), static_cast<size_t>(tensor.size())};
  for (int64_t i = 0; i < result.size(); ++i) {
    if (!explains(right[i], i)) wrong.push_back(i);
  }
}

void Errors::narrow_region(int64_t axis, int64_t channel) {
  channels_ = dims[axis];
  channel_ = channel;
  run_ = count_of(dims, axis + 1, std::ssize(dims));
}

bool Errors::explains(double candidate, int64_t index, double slack) const {
  const double value = got[index];
  return value == candidate || std::abs(value - candidate) <= slack * kBar * deviation[index] ||
         (std::isnan(value) && std::isnan(candidate));
}

Guess one_channel(Errors& e) {
  const int64_t rank = std::ssize(e.dims);
  if (e.wrong.size() < 3 || rank < 2) return std::nullopt;
  for (const int64_t axis : {int64_t{1}, rank - 1}) {
    const int64_t inner = count_of(e.dims, axis + 1, rank);
    const auto channel_of = [&](int64_t i) { return i / inner % e.dims[axis]; };
    const int64_t channel = channel_of(e.wrong[e.wrong.size() / 2]);
    const auto is_in_it = [&](int64_t i) { return channel_of(i) == channel; };
    const bool is_edge = rank > 3 && axis > 1 && (channel == 0 || channel + 1 == e.dims[axis]);
    if (e.dims[axis] < 2 || is_edge || !nearly_all(e.wrong, is_in_it)) continue;
    e.narrow_region(axis, channel);
    return Explanation{"one-channel",
                       text("only channel {} of the {} on axis {} is wrong", channel, e.dims[axis], axis)};
  }
  return std::nullopt;
}

Guess only_borders(const Errors& e) {
  if (e.dims.size() < 3 || e.wrong.size() < 2) return std::nullopt;
  const auto depth_of = [&](int64_t i) {
    int64_t depth = INT64_MAX;
    for (size_t axis = e.dims.size(); axis-- > 2; i /= e.dims[axis]) {
      if (e.dims[axis] > 2) depth = std::min({depth, i % e.dims[axis], e.dims[axis] - 1 - i % e.dims[axis]});
    }
    return depth;
  };
  for (int64_t width = 1; width <= kWidestBorder; ++width) {
    const auto is_near = [&](int64_t i) { return depth_of(i) < width; };
    if (!nearly_all(e.wrong, is_near)) continue;
    // Where most values are at a border, a few wrong ones may lie there by chance.
    const double share =
        static_cast<double>(std::ranges::count_if(e.region(), is_near)) / static_cast<double>(e.region().size());
    if (std::pow(share, e.wrong.size()) > 0.01) return std::nullopt;
    // A small middle may have its full share of the wrong values, and still have few of them.
    const double in_middle =
        1 - static_cast<double>(std::ranges::count_if(e.wrong, is_near)) / static_cast<double>(e.wrong.size());
    if (in_middle > (1 - share) / 4) return std::nullopt;
    return Explanation{"borders",
                       text("only values within {} of an edge are wrong, which points at the padding", width)};
  }
  return std::nullopt;
}

Guess not_finite(const Errors& e) {
  if (nearly_all(e.wrong, [&](int64_t i) { return std::isnan(e.got[i]); })) {
    return Explanation{"nan",
                       "each wrong value is NaN, as from infinity minus infinity, or zero over zero, on the way"};
  }
  if (!nearly_all(e.wrong, [&](int64_t i) { return std::isinf(e.got[i]) && std::isfinite(e.right[i]); }))
    return std::nullopt;
  double least = INFINITY;
  for (const int64_t i : e.wrong) least = std::min(least, std::abs(e.right[i]));
  const bool is_half = least > 0.99 * highest_of(DType::kFloat16) && least < 2 * highest_of(DType::kFloat16);
  return Explanation{"overflow",
                     text("results overflow to infinity from {:.5g} on{}", least, is_half ? ", as in float16" : "")};
}

Guess saturated(const Errors& e) {
  if (e.wrong.size() < 2) return std::nullopt;
  const auto [low, high] = std::ranges::minmax(e.region() | std::views::transform([&](int64_t i) { return e.got[i]; }));
  if (low == high) return Explanation{low == 0 ? "zeros" : "constant", text("the result is {:.6g} throughout", low)};
  const auto is_above = [&](int64_t i) { return e.got[i] == high && e.right[i] > high; };
  const auto is_below = [&](int64_t i) { return e.got[i] == low && e.right[i] < low; };
  if (!nearly_all(e.wrong, [&](int64_t i) { return is_above(i) || is_below(i); })) return std::nullopt;
  std::vector<std::string> ends;
  if (std::ranges::any_of(e.wrong, is_below)) ends.push_back(text("{:.10g}", low));
  if (std::ranges::any_of(e.wrong, is_above)) ends.push_back(text("{:.10g}", high));
  return Explanation{"saturation", text("the result saturates at {}", join(ends, " and "))};
}

Guess gain_or_offset(const Errors& e) {
  // An activation hides both where it gives zero.
  const auto shows = [&](int64_t i) {
    return e.right[i] != 0 && e.got[i] != 0 && std::isfinite(e.right[i] + e.got[i]);
  };
  const std::vector<int64_t> places(std::from_range, e.region() | std::views::filter(shows));
  const std::array lines = fitted_lines(e, places);
  for (size_t kind = 0; kind < lines.size(); ++kind) {
    const auto [gain, offset] = lines.at(kind);
    const double rounding = is_float(e.dtype) ? 0 : 0.5;
    const auto fits = [&](int64_t i) {
      const double line = gain * e.right[i] + offset;
      return e.explains(line, i, std::max(std::abs(gain), 1.0) * 2) || std::abs(line - e.got[i]) < rounding;
    };
    // The line must leave much less than it explains.
    double before = 0;
    double after = 0;
    for (const int64_t i : places) {
      before += std::pow(e.got[i] - e.right[i], 2);
      after += std::pow(e.got[i] - gain * e.right[i] - offset, 2);
    }
    if (places.size() < 3 + kind || !(after < before / 4) || !nearly_all(places, fits)) continue;
    const std::string times = text("{:.{}g}", gain, digits_to_tell(gain, 1));
    if (kind == 1) return Explanation{"offset", text("the result has a constant offset of {:.4g}", offset)};
    return Explanation{"gain", text("the result has a constant gain of {}{}", times,
                                    kind == 2 ? text(" and an offset of {:.3g}", offset) : "")};
  }
  return std::nullopt;
}

Guess truncated(const Errors& e, const std::vector<double>& steps) {
  if (e.wrong.size() < 2 || std::ssize(e.wrong) * 4 > std::ssize(e.region()) * 3 + 3) return std::nullopt;
  const auto error = [&](int64_t i) { return e.got[i] - e.right[i]; };
  const double usual = is_float(e.dtype) ? std::abs(error(e.wrong[0])) : 1;
  const auto is_a_step = [&](int64_t i) {
    return steps.empty() ? std::abs(std::abs(error(i)) / usual - 1) < 1e-3 : std::abs(error(i)) < steps[i] * 1.01;
  };
  if (!nearly_all(e.wrong, is_a_step) || std::ssize(e.wrong) * 10 < std::ssize(e.region())) return std::nullopt;
  const bool is_down = nearly_all(e.wrong, [&](int64_t i) { return error(i) < 0; });
  if (!is_down && !nearly_all(e.wrong, [&](int64_t i) { return error(i) * e.right[i] < 0; })) return std::nullopt;
  return Explanation{"truncation", text("each wrong value is one step {}: the engine truncates where the model rounds",
                                        is_down ? "too low" : "nearer to zero")};
}

Guess transposed(const Estimate& expected, const Tensor& got) {
  if (got.size() != expected.values.size() || got.size() < 4 || got.rank() > kMostAxesPermuted ||
      expected.values.rank() > kMostAxesPermuted) {
    return std::nullopt;
  }
  // A few places spread over the tensor tell.
  const std::vector<int64_t> places = spread_indices(got.size(), 256);
  const Dims strides = strides_of(expected.dims());
  Dims order = ops::indices_below(expected.values.rank());
  while (std::ranges::next_permutation(order).found) {
    Dims dims;
    for (const int64_t axis : order) dims.push_back(expected.dims()[axis]);
    const auto fits = [&](int64_t i, bool is_moved) {
      const Dims position = position_of(i, dims);
      int64_t from = is_moved ? 0 : i;
      for (size_t axis = 0; is_moved && axis < order.size(); ++axis) from += position[axis] * strides[order[axis]];
      const double right = number_at(expected.values, from);
      return std::abs(number_at(got, i) - right) <=
             kBar * std::sqrt(expected.variance_at(from)) + 0x1p-8 * std::abs(right);
    };
    if (!nearly_all(places, [&](int64_t i) { return fits(i, true); })) continue;
    if (nearly_all(places, [&](int64_t i) { return fits(i, false); })) return std::nullopt;
    const bool is_last = expected.values.rank() > 2 && order.back() == 1 &&
                         std::ranges::is_sorted(std::span(order).first(order.size() - 1));
    return Explanation{"transposed", text("the values are right, and laid out with the axes in the order {}{}",
                                          to_text(order), is_last ? ", channels last" : "")};
  }
  return std::nullopt;
}

Explanation through_a_float(DType dtype) {
  return Explanation{"narrowed-type", text("the integers pass through {}, which loses their low bits", dtype)};
}

Guess narrowed_integers(const Tensor& right, const Tensor& got, double largest_input) {
  if (!is_integer(got.dtype()) || right.dims() != got.dims()) return std::nullopt;
  if (bits_of(got.dtype()) <= 8 && largest_input * format_of(DType::kFloat32).unit_roundoff() < 1) return std::nullopt;
  const std::vector<int64_t> wanted = integers_of(right);
  const std::vector<int64_t> given = integers_of(got);
  std::vector<int64_t> wrong = ops::indices_below(got.size());
  std::erase_if(wrong, [&](int64_t i) { return wanted[i] == given[i]; });
  const auto gap = [&](int64_t i) {
    return static_cast<uint64_t>(std::max(wanted[i], given[i])) - static_cast<uint64_t>(std::min(wanted[i], given[i]));
  };
  for (const int bits : {32, 16, 8}) {
    const auto wraps = [&](int64_t i) {
      return gap(i) % (uint64_t{1} << bits) == 0 && given[i] >> bits == given[i] >> 63;
    };
    if (bits < bits_of(got.dtype()) && nearly_all(wrong, wraps))
      return Explanation{"overflow", text("the result wraps around at {} bits", bits)};
  }
  for (const DType via : {DType::kFloat64, DType::kFloat32}) {
    const double unit = format_of(via).unit_roundoff();
    const auto is_rounded = [&](int64_t i) {
      const double size = std::max(std::abs(static_cast<double>(wanted[i])), largest_input);
      return size * unit >= 1 && static_cast<double>(gap(i)) <= 2 * kBar * unit * size;
    };
    if (nearly_all(wrong, is_rounded)) return through_a_float(via);
  }
  return std::nullopt;
}

}  // namespace assay::numerics
