#include "assay/compare/metrics.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

#include "assay/base/text.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"

namespace assay::compare {
namespace {

constexpr size_t kOutliersShown = 5;

// Two samples of one distribution fail each of the three tests less than once in a million times.
constexpr double kStandardErrors = 5;
constexpr double kKolmogorovLimit = 2.7;

Moments moments_of(const std::vector<double>& values) {
  Moments m{.nans = std::ranges::count_if(values, [](double x) { return std::isnan(x); })};
  double squares = 0;
  for (const double x : values) {
    if (!std::isfinite(x)) continue;
    m.min = m.finite > 0 ? std::min(m.min, x) : x;
    m.max = m.finite > 0 ? std::max(m.max, x) : x;
    const double before = x - m.mean;
    m.mean += before / static_cast<double>(++m.finite);
    squares += before * (x - m.mean);
  }
  m.deviation = std::sqrt(squares / static_cast<double>(std::max<int64_t>(m.finite, 1)));
  return m;
}

// b − a: exact for integers of 64 bits, 0 where both are the same, and infinite where only one is a number.
std::vector<double> differences(const Tensor& a, const Tensor& b, const std::vector<double>& x,
                                const std::vector<double>& y) {
  std::vector<double> gaps(x.size());
  for (size_t i = 0; i < x.size(); ++i) {
    const bool is_same = x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i]));
    if (!is_same) gaps[i] = std::isfinite(y[i] - x[i]) ? y[i] - x[i] : INFINITY;
  }
  if (!is_integer(a.dtype()) || !is_integer(b.dtype())) return gaps;
  for (auto [gap, p, q] : std::views::zip(gaps, integers_of(a), integers_of(b))) {
    if (std::abs(gap) < 0x1p60)
      gap = static_cast<double>(static_cast<int64_t>(static_cast<uint64_t>(q) - static_cast<uint64_t>(p)));
  }
  return gaps;
}

// Counts the format's representable values from zero to x. The count has the sign of x.
long double ulps_from_zero(double x, const FloatFormat& format) {
  const int least = std::ilogb(format.smallest_normal());
  const int exponent = std::ilogb(std::max(std::abs(x), format.smallest_normal()));
  const long double steps = std::ldexp(static_cast<long double>(exponent - least), format.mantissa_bits) +
                            std::ldexp(std::abs(x), format.mantissa_bits - exponent);
  return x < 0 ? -steps : steps;
}

std::optional<FloatFormat> narrower_format(DType a, DType b) {
  if (!is_float(a) && !is_float(b)) return std::nullopt;
  if (!is_float(a) || !is_float(b)) return format_of(is_float(a) ? a : b);
  return std::ranges::min(format_of(a), format_of(b), {}, &FloatFormat::mantissa_bits);
}

std::vector<Bin> histogram_of(const std::vector<double>& gaps) {
  std::map<int, int64_t> decades;
  std::vector<Bin> bins{{0, 0, 0}};
  int64_t infinite = 0;
  for (const double gap : gaps) {
    if (gap == 0) {
      ++bins[0].count;
    } else {
      ++(std::isfinite(gap) ? decades[static_cast<int>(std::floor(std::log10(std::abs(gap))))] : infinite);
    }
  }
  for (const auto& [decade, count] : decades)
    bins.push_back({std::pow(10.0, decade), std::pow(10.0, decade + 1), count});
  if (infinite > 0) bins.push_back({INFINITY, INFINITY, infinite});
  return bins;
}

TopK top_k_of(const std::vector<double>& x, const std::vector<double>& y, int64_t length, int64_t k) {
  TopK top{.k = std::min(k, length), .rows = std::ssize(x) / length, .first = 0, .overlap = 0};
  const auto largest = [&](const std::vector<double>& values, int64_t row) {
    std::vector<int64_t> order(length);
    std::ranges::iota(order, row * length);
    std::ranges::partial_sort(order, order.begin() + top.k, {},
                              [&](int64_t i) { return std::pair(std::isnan(values[i]) ? INFINITY : -values[i], i); });
    order.resize(top.k);
    return order;
  };
  for (int64_t row = 0; row < top.rows; ++row) {
    const std::vector<int64_t> of_x = largest(x, row);
    std::vector<int64_t> of_y = largest(y, row);
    top.first += of_x[0] == of_y[0] ? 1 : 0;
    std::ranges::sort(of_y);
    top.overlap += static_cast<double>(
        std::ranges::count_if(of_x, [&](int64_t i) { return std::ranges::binary_search(of_y, i); }));
  }
  top.first /= static_cast<double>(top.rows);
  top.overlap /= static_cast<double>(top.rows * top.k);
  return top;
}

void list_worst(const Tensor& a, const Tensor& b, std::vector<std::pair<double, int64_t>>& outliers, Metrics& m) {
  m.outliers = std::ssize(outliers);
  const auto shown = std::ranges::next(outliers.begin(), kOutliersShown, outliers.end());
  std::ranges::partial_sort(outliers, shown);
  for (const int64_t i : std::span(outliers.begin(), shown) | std::views::values) {
    const int digits = is_numeric(a.dtype()) ? digits_to_tell(number_at(a, i), number_at(b, i)) : 0;
    m.worst.push_back({position_of(i, a.dims()), element_text(a, i, digits), element_text(b, i, digits)});
  }
}

// The one-sided Kolmogorov-Smirnov statistic of two sorted samples: the maximum over t of F_x(t) - F_y(t + tolerance).
double kolmogorov_distance(const std::vector<double>& x, const std::vector<double>& y, const Tolerance& tolerance) {
  double largest = 0;
  for (size_t i = 0, j = 0; i < x.size(); ++i) {
    const double limit = std::isfinite(x[i]) ? x[i] + tolerance.atol + tolerance.rtol * std::abs(x[i]) : x[i];
    while (j < y.size() && y[j] <= limit) ++j;
    largest = std::max(largest, static_cast<double>(i + 1) / static_cast<double>(x.size()) -
                                    static_cast<double>(j) / static_cast<double>(y.size()));
  }
  return largest;
}

std::vector<double> sorted_numbers(const Tensor& tensor) {
  std::vector<double> values = numbers_of(tensor);
  std::erase_if(values, [](double x) { return std::isnan(x); });
  std::ranges::sort(values);
  return values;
}

double fourth_moment(const std::vector<double>& values, const Moments& m) {
  double sum = 0;
  for (const double x : values) sum += std::isfinite(x) ? std::pow(x - m.mean, 4) : 0;
  return sum / static_cast<double>(m.finite);
}

}  // namespace

Metrics measure(const Tensor& a, const Tensor& b, const Tolerance& tolerance, int64_t k) {
  Metrics m;
  std::vector<std::pair<double, int64_t>> outliers;  // with the error negated, so that the worst sort first
  if (!is_numeric(a.dtype()) || !is_numeric(b.dtype())) {
    const size_t width = byte_size(a.dtype(), 1);
    for (int64_t i = 0; i < a.size(); ++i) {
      if (a.bytes().view().substr(i * width, width) != b.bytes().view().substr(i * width, width))
        outliers.emplace_back(0, i);
    }
    if (a.dtype() == DType::kString) list_worst(a, b, outliers, m);
    m.outliers = std::ssize(outliers);
    return m;
  }

  const std::vector<double> x = numbers_of(a);
  const std::vector<double> y = numbers_of(b);
  const std::vector<double> gaps = differences(a, b, x, y);
  const std::optional<FloatFormat> format = narrower_format(a.dtype(), b.dtype());
  long double xy = 0;
  long double xx = 0;
  long double yy = 0;
  double finite = 0;
  double nonzero = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    const double gap = std::abs(gaps[i]);
    if (std::isinf(gap) || gap > tolerance.atol + tolerance.rtol * std::abs(x[i])) outliers.emplace_back(-gap, i);
    if (!std::isfinite(x[i]) || !std::isfinite(y[i])) continue;
    const double ulps =
        format && gap > 0 ? static_cast<double>(std::abs(ulps_from_zero(y[i], *format) - ulps_from_zero(x[i], *format)))
                          : gap;
    const double relative = x[i] != 0 ? gap / std::abs(x[i]) : 0;
    finite += 1;
    nonzero += x[i] != 0 ? 1 : 0;
    m.max_abs = std::max(m.max_abs, gap);
    m.max_rel = std::max(m.max_rel, relative);
    m.max_ulps = std::max(m.max_ulps, ulps);
    m.mean_abs += gap;
    m.mean_rel += relative;
    m.mean_ulps += ulps;
    xy += static_cast<long double>(x[i]) * y[i];
    xx += static_cast<long double>(x[i]) * x[i];
    yy += static_cast<long double>(y[i]) * y[i];
  }
  m.mean_abs /= std::max(finite, 1.0);
  m.mean_ulps /= std::max(finite, 1.0);
  m.mean_rel /= std::max(nonzero, 1.0);
  if (xx > 0 || yy > 0) m.cosine = xx > 0 && yy > 0 ? static_cast<double>(xy / std::sqrt(xx * yy)) : 0;
  m.a = moments_of(x);
  m.b = moments_of(y);
  m.deviation = moments_of(gaps).deviation;
  m.histogram = histogram_of(gaps);
  if (a.rank() > 0 && a.size() > 0 && a.dims().back() > 1 && k > 0 && format)
    m.top_k = top_k_of(x, y, a.dims().back(), k);
  list_worst(a, b, outliers, m);
  return m;
}

std::string distributions_differ(const Tensor& a, const Tensor& b, const Metrics& m, const Tolerance& tolerance) {
  if ((m.a.nans > 0) != (m.b.nans > 0)) return text("A has {} NaN, and B {}", m.a.nans, m.b.nans);
  const int64_t infinite_a = a.size() - m.a.finite - m.a.nans;
  const int64_t infinite_b = b.size() - m.b.finite - m.b.nans;
  if ((infinite_a > 0) != (infinite_b > 0))
    return text("A has {} infinite, and B {}", counted(infinite_a, "value"), infinite_b);
  if (m.a.finite == 0 || m.b.finite == 0) return m.a.finite == m.b.finite ? "" : "only one of them has finite values";

  const std::vector<double> x = sorted_numbers(a);
  const std::vector<double> y = sorted_numbers(b);
  const auto n = static_cast<double>(std::min(m.a.finite, m.b.finite));
  const double slack = tolerance.atol + tolerance.rtol * std::max(-m.a.min, m.a.max);
  if (std::abs(m.a.mean - m.b.mean) >
      kStandardErrors * std::hypot(m.a.deviation, m.b.deviation) / std::sqrt(n) + slack) {
    return text("the mean is {:.6g} in A, and {:.6g} in B", m.a.mean, m.b.mean);
  }
  const double va = m.a.deviation * m.a.deviation;
  const double vb = m.b.deviation * m.b.deviation;
  const double error = std::sqrt((fourth_moment(x, m.a) + fourth_moment(y, m.b)) / n);
  if (std::abs(va - vb) > kStandardErrors * error && std::abs(m.a.deviation - m.b.deviation) > slack) {
    return text("the standard deviation is {:.6g} in A, and {:.6g} in B", m.a.deviation, m.b.deviation);
  }
  const double distance = std::max(kolmogorov_distance(x, y, tolerance), kolmogorov_distance(y, x, tolerance));
  const double limit = kKolmogorovLimit * std::sqrt(2 / n);
  return distance > limit ? text("their Kolmogorov distance is {:.2g}, where chance explains {:.2g}", distance, limit)
                          : "";
}

}  // namespace assay::compare
