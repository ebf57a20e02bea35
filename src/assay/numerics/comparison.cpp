#include "assay/numerics/comparison.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>

#include "assay/base/parallel.h"
#include "assay/base/text.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::numerics {
namespace {

using kernels::kPiece;
using kernels::mean_of;
using kernels::root_mean_square;
using kernels::Vec;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// A disagreement over this share of the values is real, however wide the bars are.
constexpr double kRealDisagreement = 0.01;

// Values from this score on are kept for a second look, so that the worst score that is reported has had one.
constexpr double kSuspicious = 5;

// A result that is this many roundings from one that was judged is not judged again. A gain of 1e-5 is beyond it.
constexpr double kCloseUnits = 64;

struct Suspect {
  int64_t index;
  double score;
};

struct PieceResult {
  double worst_inside = 0;  // a score
  int64_t overflows = 0;
  std::vector<Suspect> suspects;
};

bool are_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

double score_of(double got, double expected, double variance) {
  if (are_same(got, expected) || variance == kOpenVariance) return 0;
  const double score = std::abs(got - expected) / std::sqrt(variance);
  return std::isnan(score) ? kInfinity : score;
}

// Whether the engine has what it gives for a value beyond its range, of that sign. The limit of one that saturates
// beyond 65504 reads as NaN in a float16 tensor.
bool is_out_of_range(double got, double expected, const Rounding& rounding) {
  if (got * expected < 0) return false;
  return !std::isfinite(got) ||
         (rounding.saturates_at > 0 && std::abs(got) >= rounding.largest * (1 - 4 * rounding.unit));
}

bool may_overflow(double got, double expected, double variance, const Rounding& rounding) {
  return is_out_of_range(got, expected, rounding) && std::isfinite(expected) &&
         std::abs(expected) + kBar * std::sqrt(variance) > rounding.largest;
}

bool is_as_converted(double got, double expected, DType dtype, const Rounding& rounding) {
  return dtype == DType::kFloat32 && rounding.unit >= format_of(DType::kFloat16).unit_roundoff() &&
         std::abs(got - expected) <= kConversionSlack * std::abs(expected) && std::isfinite(expected);
}

PieceResult judge_floats(const Estimate& expected, const Tensor& got, const Rounding& rounding, int64_t begin,
                         int64_t size) {
  const Vec e = Vec::read(got, begin, size);
  const Vec y = Vec::read(expected.values, begin, size);
  const Vec v = expected.variance ? Vec::read(expected.variance, begin, size) : 0;
  const Vec same = equal(e, y);
  if (min_of(same) == 1) return {};
  const Vec d = e - y;
  if (const double worst = std::sqrt(max_of(select(same, 0, d * d / v))); worst <= kSuspicious && !v.is_zero()) {
    return {.worst_inside = worst};
  }

  PieceResult result;
  for (int64_t i = 0; i < size; ++i) {
    const double score = score_of(e[i], y[i], v[i]);
    // An attribute that becomes a result, such as a bound or a padding, must first be rounded to the result's type.
    if (v[i] == 0 && is_float(got.dtype()) && std::isfinite(e[i]) && e[i] == format_of(got.dtype()).round(y[i]))
      continue;
    if (score > kSuspicious && is_as_converted(e[i], y[i], got.dtype(), rounding)) continue;
    if (rounding.saturates_at > 0 && std::isinf(y[i]) && is_out_of_range(e[i], y[i], rounding)) continue;
    if (score <= kSuspicious) {
      result.worst_inside = std::max(result.worst_inside, score);
    } else if (may_overflow(e[i], y[i], v[i], rounding)) {
      ++result.overflows;
    } else {
      result.suspects.push_back({begin + i, score});
    }
  }
  return result;
}

// Integers, booleans and strings must be equal.
PieceResult judge_bytes(const Tensor& expected, const Tensor& got, int64_t begin, int64_t size) {
  const size_t width = byte_size(got.dtype(), 1);
  const auto bytes = [&](const Tensor& t, int64_t at, int64_t count) {
    return t.bytes().view().substr(at * width, count * width);
  };
  PieceResult result;
  if (bytes(expected, begin, size) == bytes(got, begin, size)) return result;
  for (int64_t i = begin; i < begin + size; ++i) {
    if (bytes(expected, i, 1) != bytes(got, i, 1)) result.suspects.push_back({i, kInfinity});
  }
  return result;
}

// Worst first. One value that the second look does not excuse settles the matter.
void look_again(std::vector<Suspect>& suspects, const Estimate& expected, const Tensor& got, Comparison& result) {
  std::ranges::stable_sort(suspects, std::greater{}, &Suspect::score);
  result.outside = std::ranges::count_if(suspects, [](const Suspect& suspect) { return suspect.score > kBar; });
  double largest_error = 0;
  for (const auto& [index, first_score] : suspects) {
    if (first_score <= result.worst_score) break;
    double variance = expected.variance_at(index);
    double score = first_score;
    // A running sum may overflow where the result would not.
    if (expected.second_look && (!is_float(got.dtype()) || !std::isfinite(number_at(got, index))) &&
        std::isinf(expected.second_look(index))) {
      ++result.overflows;
      --result.outside;
      continue;
    }
    if (expected.second_look && std::isfinite(score)) {
      const double error = std::abs(number_at(got, index) - number_at(expected.values, index));
      if (const double more = expected.second_look(index); std::isfinite(more)) variance += more;
      score = score_of(error, 0, variance);
      if (score <= kBar && first_score > kBar) largest_error = std::max(largest_error, error);
    }
    if (score > result.worst_score) {
      result.worst = index;
      result.worst_score = score;
      result.worst_deviation = std::sqrt(variance);
    }
    if (score > kBar) break;
    if (first_score > kBar) ++result.excused;
  }
  result.outside -= result.excused;
  if (result.excused > 0) result.loss = largest_error / root_mean_square(expected.values);
}

// The first tensor that is wrong, or else the one that comes closest to it.
Comparison compare_items(const Estimate& expected, const Tensor& got, const Rounding& rounding) {
  Comparison worst;
  for (int64_t i = 0; i < got.size() && worst.is_right(); ++i) {
    Comparison each = compare(expected.item(i), got.items()[i], rounding);
    each.item = i;
    if (!each.is_right() || each.worst_score > worst.worst_score) worst = each;
  }
  return worst;
}

// About the root mean square, for normal values. It goes by the lower quartile, so that a mask's huge ones do not
// count.
double usual_size(const Tensor& tensor) {
  std::vector<double> sizes;
  for (const int64_t i : spread_indices(tensor.size(), 512)) {
    if (const double size = std::abs(number_at(tensor, i)); size > 0 && std::isfinite(size)) sizes.push_back(size);
  }
  if (sizes.empty()) return 0;
  std::ranges::nth_element(sizes, sizes.begin() + std::ssize(sizes) / 4);
  return 3 * sizes[sizes.size() / 4];
}

}  // namespace

Rounding rounding_of(const Estimate& value, const Profile& profile) {
  return {profile, value.values.is_sequence() ? value.values.item_dtype() : value.dtype};
}

Comparison compare(const Estimate& expected, const Tensor& got, const Rounding& rounding) {
  if (got.dtype() == expected.dtype && expected.objection && got.rank() == expected.values.rank()) {
    return {.objection = expected.objection(got)};
  }
  if (got.dtype() != expected.dtype || got.dims() != expected.dims()) return {.has_wrong_type = true};
  if (!got.is_array()) return compare_items(expected, got, rounding);
  const bool of_floats = is_float(got.dtype()) || expected.variance;
  const DType bytewise = unpacked(got.dtype());
  const Tensor exact = of_floats ? Tensor() : convert(expected.values, bytewise);
  const Tensor given = of_floats ? got : convert(got, bytewise);

  std::vector<PieceResult> pieces(ceil_div(got.size(), kPiece));
  kernels::for_each_piece(got.size(), [&](int64_t begin, int64_t size) {
    pieces[begin / kPiece] =
        of_floats ? judge_floats(expected, given, rounding, begin, size) : judge_bytes(exact, given, begin, size);
  });

  Comparison result;
  std::vector<Suspect> suspects;
  for (const PieceResult& piece : pieces) {
    result.worst_score = std::max(result.worst_score, piece.worst_inside);
    result.overflows += piece.overflows;
    suspects.append_range(piece.suspects);
  }
  look_again(suspects, expected, got, result);
  // A near tie that went the other way is no sign of a fault.
  if (result.is_right() && !is_float(got.dtype())) result.worst_score = 0;
  return result;
}

double loss_in(const Comparison& comparison, const Rounding& rounding) {
  return std::max(rounding.factors, rounding.accumulator) <= Profile().storage.unit_roundoff() ? comparison.loss : 0;
}

bool is_close(const Tensor& got, const Tensor& judged, const Profile& profile) {
  if (got.dtype() != judged.dtype() || profile.is_bit_exact) return got == judged;
  return is_close(got, judged, Rounding(profile, got.dtype()), kCloseUnits);
}

bool is_close(const Tensor& got, const Tensor& judged, const Rounding& r, double units) {
  if (!is_float(got.dtype()) || !is_float(judged.dtype()) || got.dims() != judged.dims()) return got == judged;
  const double share =
      std::max(units * std::min(r.accumulator, Profile().accumulator.unit_roundoff()), units / 32 * r.factors);
  const double usual = usual_size(judged);
  std::atomic<bool> is_far = false;
  kernels::for_each_piece(got.size(), [&](int64_t begin, int64_t size) {
    if (is_far) return;
    const Vec e = Vec::read(got, begin, size);
    const Vec y = Vec::read(judged, begin, size);
    const Vec both_nan = (1 - equal(e, e)) * (1 - equal(y, y));
    if (min_of(equal(e, y) + both_nan + less(abs(e - y), (abs(y) + usual) * share)) == 0) is_far = true;
  });
  return !is_far;
}

std::vector<std::string> evidence(const Comparison& c, const Estimate& expected, const Tensor& got) {
  if (c.pooled) return {"each value is inside its bar, but together they are further off than rounding explains"};
  if (!c.objection.empty()) return {c.objection};
  if (got.is_sequence() && expected.values.is_sequence() && got.size() == expected.values.size()) {
    std::vector<std::string> lines = evidence(c, expected.item(c.item), got.items()[c.item]);
    lines[0] = text("in tensor {} of the sequence, {}", c.item, lines[0]);
    return lines;
  }
  if (c.has_wrong_type)
    return {text("the engine gives {}, the reference {}", got.type_text(), expected.rounded().type_text())};
  const int digits =
      is_float(got.dtype()) ? digits_to_tell(number_at(got, c.worst), number_at(expected.values, c.worst)) : 17;
  std::string bar = "(exactly)";
  if (c.worst_deviation > 0 && std::isfinite(c.worst_score)) bar = text("± {:.1e}", kBar * c.worst_deviation);
  return {text("{} of {} {} by more than rounding explains", c.outside, counted(got.size(), "value"),
               c.outside == 1 ? "differs" : "differ"),
          text("at {} the engine has {}, the reference {} {}", to_text(position_of(c.worst, got.dims())),
               element_text(got, c.worst, digits), element_text(expected.values, c.worst, digits), bar)};
}

bool is_inconclusive(const Estimate& expected, const Tensor& got, const Tensor& other) {
  if (!expected.variance || got.size() == 0 || got.dims() != other.dims()) return false;
  if (got.is_sequence()) {
    for (int64_t i = 0; i < got.size(); ++i) {
      if (is_inconclusive(expected.item(i), got.items()[i], other.items()[i])) return true;
    }
    return false;
  }
  const double signal = root_mean_square(expected.values);
  return kBar * std::sqrt(mean_of(expected.variance)) > signal &&
         root_mean_square(kernels::combine(got, other, std::minus{})) > kRealDisagreement * signal;
}

}  // namespace assay::numerics
