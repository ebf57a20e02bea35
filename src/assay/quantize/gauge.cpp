#include "assay/quantize/gauge.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/tensor/elements.h"

namespace assay::quantize {
namespace {

using Row = std::span<const double>;

constexpr double kRuined = 1e9;
constexpr double kMasked = -1e9;       // A value this low stands for minus infinity.
constexpr double kLeastChance = 1e-4;  // A rounded probability may be 0.
constexpr size_t kMostClasses = 1024;

// A variance is believed from so many values on, that of a column from more.
constexpr double kFewestValues = 8, kFewestInColumn = 32;
// So few columns may each be in a unit of its own.
constexpr size_t kFewColumns = 32;
// An error counts against the mean square of the head. An offset would inflate that, so it is taken as at most so many
// times the variance of the head, and of a column.
constexpr double kHeadLeeway = 2, kColumnLeeway = 4;

bool is_ordinary(double value) { return std::isfinite(value) && value > kMasked; }

// The tensors of a sequence follow each other, and a string is known by its hash.
std::vector<double> values_in(const Tensor& tensor) {
  if (tensor.is_array() && is_numeric(tensor.dtype())) return numbers_of(tensor);
  std::vector<double> values;
  for (const Tensor& item : tensor.items()) values.append_range(values_in(item));
  for (int64_t i = 0; tensor.dtype() == DType::kString && i < tensor.size(); ++i)
    values.push_back(static_cast<double>(std::hash<std::string>{}(tensor.string_at(i))));
  return values;
}

bool have_one_shape(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.dims() == b.dims() && std::ranges::equal(a.items(), b.items(), have_one_shape);
}

// Any value will do where the float model gives NaN, and a masked place must stay masked.
double harm_to_extremes(Row truth, Row output) {
  double harm = 0;
  for (const auto [x, y] : std::views::zip(truth, output)) {
    if (x == y || std::isnan(x)) continue;
    if (std::isnan(y) || (is_ordinary(x) && std::isinf(y))) return kRuined;
    if (!is_ordinary(x) && !(x < 0 && y <= kMasked / 2)) harm = 1;
  }
  return harm;
}

// The larger of 1 less the cosine, and half the mean squared error over its scale. For noise the two agree. Only the
// first sees a row of small values among large ones, and only the second a gain, an offset or a row of one value.
double dissimilarity(Row truth, Row output, Row scales) {
  double count = 0;
  double ab = 0;
  double aa = 0;
  double bb = 0;
  double errors = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    const double x = truth[i];
    const double y = output[i];
    if (!is_ordinary(x)) continue;
    ++count;
    ab += x * y;
    aa += x * x;
    bb += y * y;
    if (x != y) errors += (x - y) * (x - y) / scales[i % scales.size()];
  }
  if (errors == 0) return 0;
  const double turned = count < 2 || aa == 0 ? 0 : 1 - (bb > 0 ? ab / std::sqrt(aa * bb) : 0);
  return std::max(turned, errors / count / 2);
}

std::vector<double> chances_of(Row values, bool are_logits) {
  std::vector<double> chances(std::from_range, values);
  const double top = std::ranges::max(values);
  for (double& each : chances) each = are_logits ? std::exp(each - top) : std::max(each, 0.0);
  const double sum = are_logits ? std::ranges::fold_left(chances, 0.0, std::plus{}) : 1;
  for (double& each : chances) each = (each / sum) + (kLeastChance / static_cast<double>(values.size()));
  return chances;
}

// Kullback and Leibler's, as a mean over the distributions along the last axis. The terms q - p add up to 0 unless the
// new probabilities no longer add up to 1.
double divergence(Row truth, Row output, int64_t classes) {
  double sum = 0;
  for (const auto [a, b] : std::views::zip(truth | std::views::chunk(classes), output | std::views::chunk(classes))) {
    if (std::ranges::any_of(a, [](double x) { return std::isnan(x); })) continue;
    const bool are_logits = !are_probabilities(a);
    for (const auto [p, q] : std::views::zip(chances_of(a, are_logits), chances_of(b, are_logits)))
      sum += (p * std::log(p / q)) + q - p;
  }
  return sum * static_cast<double>(classes) / static_cast<double>(truth.size());
}

}  // namespace

// Welford's update, which a large mean does not upset.
void Gauge::Moments::add(double value) {
  const double step = value - mean;
  mean += step / ++count;
  squares += step * (value - mean);
}

void Gauge::observe(const Tensor& truth) {
  const std::vector<double> values = values_in(truth);
  if (values.empty()) return;
  const auto width = static_cast<size_t>(truth.is_array() ? classes_in(truth) : 1);
  if (columns_.size() != width) columns_ = columns_.empty() ? std::vector<Moments>(width) : std::vector{all_};
  const bool are_classes = !is_float(truth.is_sequence() ? truth.item_dtype() : truth.dtype());
  for (size_t i = 0; i < values.size(); ++i) {
    if (!is_ordinary(values[i])) continue;
    all_.add(values[i]);
    columns_[i % columns_.size()].add(values[i]);
    if (are_classes && (counts_.size() < kMostClasses || counts_.contains(values[i]))) ++counts_[values[i]];
  }
}

// What the squared error in each column is divided by. A constant head has only its square.
std::vector<double> Gauge::scales() const {
  const double square = (all_.mean * all_.mean) + all_.variance();
  const auto varies = [&](double variance, double mean) { return variance > 1e-12 * mean * mean; };
  const double whole = all_.count >= kFewestValues && varies(all_.variance(), all_.mean)
                           ? std::min(square, kHeadLeeway * all_.variance())
                           : square;
  double within = 0;
  for (const Moments& column : columns_) within += column.squares / all_.count;
  std::vector<double> scales;
  for (const Moments& column : columns_) {
    const double own = columns_.size() <= kFewColumns ? column.variance() : within;
    const bool is_believed = column.count >= kFewestInColumn && varies(own, column.mean);
    scales.push_back(is_believed ? std::min(whole, kColumnLeeway * own) : whole);
  }
  return scales.empty() ? std::vector{whole} : scales;
}

// The values that changed, as a share of those that are not the commonest one. Else an empty mask would agree well
// with a sparse one.
double Gauge::disagreement(Row truth, Row output) const {
  const auto commonest = static_cast<double>(counts_.empty() ? 0 : std::ranges::max(counts_ | std::views::values));
  const double others = commonest < all_.count ? 1 - (commonest / all_.count) : 1;
  const auto changed = std::ranges::count(std::views::zip_transform(std::equal_to{}, truth, output), false);
  return static_cast<double>(changed) / static_cast<double>(truth.size()) / others;
}

std::vector<double> Gauge::drops(Metric measure, const Tensor& truth, const Tensor& output, int64_t rows) const {
  std::vector<double> drops(rows, have_one_shape(truth, output) ? 0 : 1);
  const std::vector<double> all_before = values_in(truth);
  if (drops[0] > 0 || all_before.empty()) return drops;
  const std::vector<double> all_after = values_in(output);
  const std::vector<double> divisors = scales();
  // Without an axis for the rows, each gets the drop of the whole.
  const bool has_rows = truth.is_array() && truth.rank() > 0 && truth.dims()[0] == rows;
  const size_t length = all_before.size() / (has_rows ? rows : 1);
  for (const auto [row, drop] : std::views::enumerate(drops)) {
    const Row before = Row(all_before).subspan(has_rows ? row * length : 0, length);
    const Row after = Row(all_after).subspan(has_rows ? row * length : 0, length);
    if (measure == Metric::kAgreement) {
      drop = disagreement(before, after);
      continue;
    }
    drop = measure == Metric::kDivergence ? divergence(before, after, classes_in(truth))
                                          : dissimilarity(before, after, divisors);
    drop = drop < kRuined ? std::max(drop, harm_to_extremes(before, after)) : kRuined;
  }
  return drops;
}

}  // namespace assay::quantize
