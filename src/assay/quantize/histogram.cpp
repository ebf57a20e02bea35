#include "assay/quantize/histogram.h"

#include <algorithm>
#include <bit>
#include <ranges>

namespace assay::quantize {
namespace {

constexpr size_t kRow = 128;
constexpr int kFineBins = 2048;

struct Bin {
  double low, high, count;

  [[nodiscard]] double middle() const { return (low + high) / 2; }
};

// In rising order. Zero is a bin without width.
std::vector<Bin> bins_of(const Histogram& histogram) {
  std::vector<Bin> bins;
  for (const auto& [key, count] : histogram.counts()) {
    const auto edge = [&](uint32_t rest) {
      return std::clamp<double>(std::bit_cast<float>((uint32_t{key} << 16) | rest), histogram.ends.low,
                                histogram.ends.high);
    };
    const double far = (key & 0x7fff) == 0 ? 0 : edge(0xffff);
    bins.push_back({std::min(edge(0), far), std::max(edge(0), far), static_cast<double>(count)});
  }
  std::ranges::sort(bins, {}, &Bin::low);
  return bins;
}

Range by_percentile(const std::vector<Bin>& bins, Range ends, double percentile) {
  const double spare =
      (1 - percentile / 100) * std::ranges::fold_left(bins | std::views::transform(&Bin::count), 0.0, std::plus{});
  const auto cut = [&](auto&& order, double Bin::* edge) {
    double passed = 0;
    for (const Bin& bin : order) {
      passed += bin.count;
      if (passed > spare) return bin.*edge;
    }
    return 0.0;
  };
  const Range range{std::min(0.0, cut(bins, &Bin::low)), std::max(0.0, cut(bins | std::views::reverse, &Bin::high))};
  return spare > 0 && range.low < range.high ? range : ends;
}

// Minimises the squared error: min(step²/12, x²) for rounding a value x, plus the square of what clipping cuts off.
Range by_squared_error(const std::vector<Bin>& bins, Range ends, bool is_symmetric) {
  const auto error_of = [&](Range range) {
    const double step = (is_symmetric ? 2 * std::max(-range.low, range.high) : range.high - range.low) / 255;
    double sum = 0;
    for (const Bin& bin : bins) {
      const double x = bin.middle();
      const double cut = x - std::clamp(x, range.low, range.high);
      sum += bin.count * (std::min(step * step / 12, x * x) + cut * cut);
    }
    return sum;
  };
  Range best = ends;
  double least = error_of(best);
  for (double Range::* end : {&Range::high, &Range::low, &Range::high}) {
    for (int i = 0; i < 96; ++i) {
      const double share = std::exp2(-i / 16.0);
      Range tried = best;
      tried.*end = ends.*end * share;
      if (const double limit = share * std::max(-ends.low, ends.high); is_symmetric)
        tried = {std::max(ends.low, -limit), std::min(ends.high, limit)};
      if (const double error = error_of(tried); error < least) std::tie(best, least) = std::pair(tried, error);
    }
  }
  return best;
}

// The KL divergence between the first `size` bins, with the clipped rest added to the last one, and the same bins
// merged into `levels` levels.
double clipping_divergence(const std::vector<double>& fine, int size, int levels) {
  const double total = std::ranges::fold_left(fine, 0.0, std::plus{});
  const double kept = std::ranges::fold_left(fine | std::views::take(size), 0.0, std::plus{});
  double sum = 0;
  for (int level = 0; level < levels; ++level) {
    const int begin = level * size / levels;
    const int end = (level + 1) * size / levels;
    double mass = 0;
    double filled = 0;
    for (int i = begin; i < end; ++i) {
      mass += fine[i];
      filled += fine[i] > 0 ? 1 : 0;
    }
    for (int i = begin; i < end; ++i) {
      const double p = fine[i] + (i == size - 1 ? total - kept : 0);
      if (p <= 0) continue;
      if (mass == 0) return INFINITY;
      sum += p / total * std::log(p / total / (mass / filled / kept));
    }
  }
  return sum;
}

// Migacz's search for the threshold that loses least information, on magnitudes. Zeros are exact at any threshold.
Range by_entropy(const std::vector<Bin>& bins, Range ends, bool is_symmetric) {
  const double top = std::max(-ends.low, ends.high);
  std::vector<double> fine(kFineBins);
  for (const Bin& bin : bins) {
    if (bin.low == 0 && bin.high == 0) continue;
    const double from = std::min(std::abs(bin.low), std::abs(bin.high)) / top * kFineBins;
    const double to = std::max(std::abs(bin.low), std::abs(bin.high)) / top * kFineBins;
    const int first = std::min(static_cast<int>(from), kFineBins - 1);
    const int last = std::min(static_cast<int>(to), kFineBins - 1);
    for (int i = first; i <= last; ++i)
      fine[i] += first == last ? bin.count
                               : bin.count * (std::min<double>(to, i + 1) - std::max<double>(from, i)) / (to - from);
  }
  const int levels = is_symmetric || (ends.low < 0 && ends.high > 0) ? 128 : 256;
  // Clipping more than this is never right, and a spike in the distribution would tempt the search to.
  const Range least = by_percentile(bins, ends, 99.9);
  int best = kFineBins;
  double lowest = clipping_divergence(fine, best, levels);
  for (int size = kFineBins - 8; size >= levels && size * top >= kFineBins * std::max(-least.low, least.high);
       size -= 8) {
    if (const double loss = clipping_divergence(fine, size, levels); loss < lowest)
      std::tie(best, lowest) = std::pair(size, loss);
  }
  const double limit = top * best / kFineBins;
  return {std::max(ends.low, -limit), std::min(ends.high, limit)};
}

}  // namespace

void Histogram::add(uint16_t bin, uint64_t count) {
  std::vector<uint64_t>& row = rows_[bin / kRow];
  if (row.empty()) row.resize(kRow);
  row[bin % kRow] += count;
}

void Histogram::add(std::span<const float> values) {
  for (const float value : values) add(std::bit_cast<uint32_t>(value) >> 16, 1);
  if (!rows_[255].empty() || !rows_[511].empty()) widen(INFINITY);
}

void Histogram::widen(double value) {
  ends = {std::min(ends.low, value), std::isnan(value) ? INFINITY : std::max(ends.high, value)};
}

std::map<uint16_t, uint64_t> Histogram::counts() const {
  std::map<uint16_t, uint64_t> all;
  for (const auto& [exponent, row] : std::views::enumerate(rows_)) {
    for (const auto& [rest, count] : std::views::enumerate(row)) {
      if (count > 0) all.emplace_hint(all.end(), exponent * kRow + rest, count);
    }
  }
  return all;
}

Range Histogram::range(Method method, bool is_symmetric, double percentile) const {
  if (method == Method::kMinMax || !is_finite() || ends.low == ends.high) return ends;
  const std::vector<Bin> bins = bins_of(*this);
  if (method == Method::kPercentile) return by_percentile(bins, ends, percentile);
  return method == Method::kMse ? by_squared_error(bins, ends, is_symmetric) : by_entropy(bins, ends, is_symmetric);
}

}  // namespace assay::quantize
