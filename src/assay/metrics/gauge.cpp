#include "assay/metrics/gauge.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/tensor/elements.h"

namespace assay::metrics {
namespace {

using Row = std::span<const double>;

constexpr double kNonFiniteDrop = 1e9;
constexpr double kMasked = -1e9;            // A value this low stands for minus infinity.
constexpr double kProbabilityFloor = 1e-4;  // A rounded probability may be 0.
constexpr size_t kMostClasses = 1024;

// A variance is trusted only from this many values on. That of a single column needs more.
constexpr double kFewestValues = 8, kFewestInColumn = 32;
// With this many columns or fewer, each may have its own unit, and so gets its own scale.
constexpr size_t kFewColumns = 32;
// A squared error is divided by the head's mean square. A constant offset would inflate that, so it is capped at these
// multiples of the variance of the head and of a column. The last is for ChannelScales::own.
constexpr double kHeadVarianceFactor = 2, kColumnVarianceFactor = 4, kOwnVarianceFactor = 16;

bool is_finite_unmasked(double value) { return std::isfinite(value) && value > kMasked; }

// Flattens a value to numbers: the tensors of a sequence are concatenated, and a string becomes its hash.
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
double special_value_drop(Row truth, Row output) {
  double harm = 0;
  for (const auto [x, y] : std::views::zip(truth, output)) {
    if (x == y || std::isnan(x)) continue;
    if (std::isnan(y) || (is_finite_unmasked(x) && std::isinf(y))) return kNonFiniteDrop;
    if (!is_finite_unmasked(x) && !(x < 0 && y <= kMasked / 2)) harm = 1;
  }
  return harm;
}

// Half the mean of each squared error over its scale. For probabilities only a channel's own scale counts.
double scaled_error(Row truth, Row output, std::span<const ChannelScales> axes, bool takes_usual) {
  double count = 0;
  double sum = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    if (!is_finite_unmasked(truth[i])) continue;
    ++count;
    if (truth[i] == output[i]) continue;
    const double square = (truth[i] - output[i]) * (truth[i] - output[i]);
    double worst = 0;
    for (const auto& [stride, usual, own] : axes) {
      const size_t channel = i / stride % usual.size();
      worst = std::max({takes_usual ? square / usual[channel] : 0, std::min(square / own[channel], 1.0), worst});
    }
    sum += worst;
  }
  return sum != 0 ? sum / count / 2 : 0;
}

// max(1 - cosine, scaled error). For random noise the two agree. Only the first detects errors in a row of small values
// among large rows, and only the second a gain, an offset or an error in a row of one value.
double dissimilarity(Row truth, Row output, std::span<const ChannelScales> axes) {
  const double error = scaled_error(truth, output, axes, true);
  if (error == 0) return 0;
  double count = 0;
  double ab = 0;
  double aa = 0;
  double bb = 0;
  for (size_t i = 0; i < truth.size(); ++i) {
    const double x = truth[i];
    const double y = output[i];
    if (!is_finite_unmasked(x)) continue;
    ++count;
    ab += x * y;
    aa += x * x;
    bb += y * y;
  }
  const double turned = count < 2 || aa == 0 ? 0 : 1 - (bb > 0 ? ab / std::sqrt(aa * bb) : 0);
  return std::max(turned, error);
}

std::vector<double> probabilities_of(Row values, bool are_logits) {
  std::vector<double> chances(std::from_range, values);
  const double top = std::ranges::max(values);
  for (double& each : chances) each = are_logits ? std::exp(each - top) : std::max(each, 0.0);
  const double sum = are_logits ? std::ranges::fold_left(chances, 0.0, std::plus{}) : 1;
  for (double& each : chances) each = (each / sum) + (kProbabilityFloor / static_cast<double>(values.size()));
  return chances;
}

// The stride of axis 1, or 0 if that is the class axis or the rank is below 3.
size_t second_stride(const Tensor& tensor) {
  if (!tensor.is_array() || tensor.rank() < 3) return 0;
  const int64_t stride = count_of(tensor.dims(), 2, tensor.rank());
  return stride > 1 ? stride : 0;
}

}  // namespace

// The extra terms q - p sum to 0 unless the new probabilities no longer sum to 1.
double divergence(Row truth, Row output, int64_t classes) {
  double sum = 0;
  for (const auto [a, b] : std::views::zip(truth | std::views::chunk(classes), output | std::views::chunk(classes))) {
    if (std::ranges::any_of(a, [](double x) { return std::isnan(x); })) continue;
    const bool are_logits = !are_probabilities(a);
    for (const auto [p, q] : std::views::zip(probabilities_of(a, are_logits), probabilities_of(b, are_logits)))
      sum += (p * std::log(p / q)) + q - p;
  }
  return sum * static_cast<double>(classes) / static_cast<double>(truth.size());
}

void HeadErrorMeter::Channels::add(const std::vector<double>& values, size_t width, size_t stride,
                                   const Moments& so_far) {
  if (each.size() != width) each = each.empty() ? std::vector<Moments>(width) : std::vector{so_far};
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_finite_unmasked(values[i])) each[i / stride % each.size()].add(values[i]);
  }
}

// Welford's update, which stays accurate when the mean is large.
void HeadErrorMeter::Moments::add(double value) {
  const double step = value - mean;
  mean += step / ++count;
  squares += step * (value - mean);
}

void HeadErrorMeter::observe(const Tensor& truth) {
  const std::vector<double> values = values_in(truth);
  if (values.empty()) return;
  last_.add(values, truth.is_array() ? classes_in(truth) : 1, 1, all_);
  if (const size_t stride = second_stride(truth); stride > 0) second_.add(values, truth.dims()[1], stride, all_);
  const bool are_classes = !is_float(truth.is_sequence() ? truth.item_dtype() : truth.dtype());
  for (const double value : values) {
    if (!is_finite_unmasked(value)) continue;
    all_.add(value);
    if (are_classes && (counts_.size() < kMostClasses || counts_.contains(value))) ++counts_[value];
  }
}

// A constant head has no variance, so its scale is its mean square.
ChannelScales HeadErrorMeter::scales_along(const Channels& channels, size_t stride) const {
  const double square = (all_.mean * all_.mean) + all_.variance();
  const auto varies = [&](double variance, double mean) { return variance > 1e-12 * mean * mean; };
  const double whole = all_.count >= kFewestValues && varies(all_.variance(), all_.mean)
                           ? std::min(square, kHeadVarianceFactor * all_.variance())
                           : square;
  double within = 0;
  for (const Moments& channel : channels.each) within += channel.squares / all_.count;
  if (channels.each.empty()) return {stride, {whole}, {INFINITY}};
  ChannelScales scales{stride};
  for (const Moments& channel : channels.each) {
    const auto is_reliable = [&](double variance) {
      return channel.count >= kFewestInColumn && varies(variance, channel.mean);
    };
    const double usual = channels.each.size() <= kFewColumns ? channel.variance() : within;
    scales.usual.push_back(is_reliable(usual) ? std::min(whole, kColumnVarianceFactor * usual) : whole);
    scales.own.push_back(is_reliable(channel.variance()) ? kOwnVarianceFactor * channel.variance() : INFINITY);
  }
  return scales;
}

// The values that changed, as a share of those that are not the commonest one. Else an empty mask would agree well
// with a sparse one.
double HeadErrorMeter::disagreement(Row truth, Row output) const {
  const auto commonest = static_cast<double>(counts_.empty() ? 0 : std::ranges::max(counts_ | std::views::values));
  const double others = commonest < all_.count ? 1 - (commonest / all_.count) : 1;
  const auto changed = std::ranges::count(std::views::zip_transform(std::equal_to{}, truth, output), false);
  return static_cast<double>(changed) / static_cast<double>(truth.size()) / others;
}

std::vector<double> HeadErrorMeter::drops(Metric measure, const Tensor& truth, const Tensor& output,
                                          int64_t rows) const {
  std::vector<double> drops(rows, have_one_shape(truth, output) ? 0 : 1);
  const std::vector<double> all_before = values_in(truth);
  if (drops[0] > 0 || all_before.empty()) return drops;
  const std::vector<double> all_after = values_in(output);
  std::vector axes{scales_along(last_, 1)};
  if (const size_t stride = second_stride(truth); stride > 0) axes.push_back(scales_along(second_, stride));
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
    // The divergence does not see the scores of a rare class, or of classes that are nearly tied.
    drop = measure == Metric::kDivergence
               ? std::max(divergence(before, after, classes_in(truth)), scaled_error(before, after, axes, false))
               : dissimilarity(before, after, axes);
    drop = drop < kNonFiniteDrop ? std::max(drop, special_value_drop(before, after)) : kNonFiniteDrop;
  }
  return drops;
}

}  // namespace assay::metrics
