#include "assay/engines/readings.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/base/parallel.h"
#include "assay/base/text.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::engines {
namespace {

constexpr int64_t kPlacesInFingerprint = 2048;
constexpr int64_t kMostPadding = 64;

// With fewer values than this, some scale and zero point fit anything.
constexpr int64_t kFewestForScale = 8;

constexpr double kLargestLeftForLine = 0.5;

// What it costs a float tensor to fit only with another scale or offset.
constexpr double kCostOfGain = 0.05;

// Of a stored shape that has lost leading axes of one, or gained some.
std::optional<Dims> with_rank(Dims dims, size_t rank) {
  while (dims.size() > rank && dims[0] == 1) dims.erase(dims.begin());
  if (dims.size() > rank) return std::nullopt;
  dims.insert(dims.begin(), rank - dims.size(), 1);
  return dims;
}

// The paddings of the channels, or of the rows, that give a flat tensor its size.
void add_flat_paddings(int64_t size, const Dims& dims, StorageLayout form, std::vector<StorageLayout>& forms) {
  const Dims plain = stored_dims(dims, form);
  const size_t width = form.layout.empty() ? dims.size() - 1 : dims.size() - 2;
  for (int64_t multiple = 2; multiple <= kMostPadding && !form.layout.ends_with('c'); multiple *= 2) {
    Dims padded = plain;
    padded[width] = ceil_div(plain[width], multiple) * multiple;
    if (count_of(padded) != size) continue;
    forms.push_back({.layout = form.layout, .shape = padded});
    break;
  }
  for (form.align_channels = 2; form.align_channels <= kMostPadding; form.align_channels *= 2) {
    if (count_of(stored_dims(dims, form)) == size) return forms.push_back(form);
  }
}

// The forms in which a tensor of `dims` has the shape of `stored`, or else its size.
std::vector<StorageLayout> forms_for(const Tensor& stored, const Dims& dims) {
  if (stored.size() < count_of(dims) || stored.size() > kMostPadding * count_of(dims)) return {};
  std::vector<std::string> layouts{""};
  if (dims.size() == 2) layouts.emplace_back("CN");
  if (dims.size() > 2) layouts.emplace_back(dims.size() == 4 ? "NHWC" : "channels-last");
  if (dims.size() == 4) layouts.append_range(std::array{"NCHW4c", "NCHW8c", "NCHW16c", "NCHW32c"});
  std::vector<StorageLayout> forms;
  for (const std::string& layout : layouts) {
    const Dims plain = stored_dims(dims, {.layout = layout});
    const std::optional<Dims> shape = with_rank(stored.dims(), plain.size());
    const auto is_padded = [](int64_t size, int64_t least) { return size >= least && size < least + kMostPadding; };
    if (stored.size() == count_of(plain)) {
      const bool is_plain = stored.rank() <= 1 || without_ones(stored.dims()) == without_ones(plain);
      forms.push_back({.layout = layout, .shape = is_plain ? std::nullopt : std::optional(plain)});
    } else if (shape && std::ranges::equal(*shape, plain, is_padded) && (*shape)[0] == plain[0]) {
      forms.push_back({.layout = layout, .shape = shape});
    } else if (stored.rank() == 1 && dims.size() > 1) {
      add_flat_paddings(stored.size(), dims, {.layout = layout}, forms);
    }
  }
  return forms;
}

// The line x = slope·y + offset through the stored values x over the model's values y.
struct Line {
  double slope = 0, offset = 0;
  double left = 1;  // the share of the deviation of x that it does not explain
};

Line line_through(std::span<const float> x, std::span<const double> y, const auto& counts) {
  double n = 0;
  double mx = 0;
  double my = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    if (!counts(x[i], y[i])) continue;
    n += 1;
    mx += x[i];
    my += y[i];
  }
  mx /= n;
  my /= n;
  double xx = 0;
  double xy = 0;
  double yy = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    if (!counts(x[i], y[i])) continue;
    xx += (x[i] - mx) * (x[i] - mx);
    xy += (x[i] - mx) * (y[i] - my);
    yy += (y[i] - my) * (y[i] - my);
  }
  if (!(n >= kFewestForScale && xx > 0 && yy > 0 && std::isfinite(xx * yy))) return {};
  const double left = xy > 0 ? std::sqrt(std::max(1 - xy * xy / (xx * yy), 0.0)) : 1;
  // Values that follow the line only loosely would make it too flat, so it then only keeps their deviation.
  const double slope = left < kLargestLeftForLine ? xy / yy : std::sqrt(xx / yy);
  return {slope, mx - my * slope, left};
}

// A value that is finite on one side only counts as if it were off by the tensor's usual size.
double plain_distance(std::span<const float> x, std::span<const double> y) {
  double n = 0;
  double odd = 0;
  double sum = 0;
  double squares = 0;
  double errors = 0;
  for (size_t i = 0; i < x.size(); ++i) {
    if (std::isfinite(x[i]) != std::isfinite(y[i])) odd += 1;
    if (!std::isfinite(x[i]) || !std::isfinite(y[i])) continue;
    n += 1;
    sum += y[i];
    squares += y[i] * y[i];
    errors += (x[i] - y[i]) * (x[i] - y[i]);
  }
  // Equal values have no deviation, and are measured by their size.
  const double size = std::max(squares - sum * sum / n, 1e-6 * squares);
  return size > 0 ? std::sqrt((errors / size * n + odd) / (n + odd)) : INFINITY;
}

// The commonest integer where the model has that value, if it has it at many places.
std::optional<double> usual_integer_for(double value, std::span<const float> q, std::span<const double> y) {
  std::vector<float> found;
  for (size_t i = 0; i < q.size(); ++i) {
    if (y[i] == value) found.push_back(q[i]);
  }
  if (found.size() <= std::max<size_t>(y.size() / 16, 1)) return std::nullopt;
  std::ranges::sort(found);
  return std::ranges::max(found | std::views::chunk_by(std::equal_to()), {}, std::ranges::size).front();
}

// Clipped integers are left out, and so are the few that a fault has moved far.
void fit_scale(std::span<const float> q, std::span<const double> y, Line line, StorageLayout& form) {
  const double lowest = lowest_of(form.dtype);
  const double highest = highest_of(form.dtype);
  const auto miss = [&](double x, double v) {
    return std::abs(x - std::clamp(line.slope * v + line.offset, lowest, highest));
  };
  const Line within =
      line_through(q, y, [&](double x, double v) { return x > lowest && x < highest && std::isfinite(v); });
  if (within.slope > 0 && within.left < line.left) line = within;
  constexpr int kRounds = 3;
  constexpr double kWidestMiss = 4;  // times the median

  for (int round = 0; round < kRounds && line.left < kLargestLeftForLine; ++round) {
    std::vector<double> misses;
    for (size_t i = 0; i < q.size(); ++i) {
      if (y[i] != 0 && std::isfinite(y[i])) misses.push_back(miss(q[i], y[i]));
    }
    if (misses.empty()) break;
    std::ranges::nth_element(misses, misses.begin() + std::ssize(misses) / 2);
    const double widest = kWidestMiss * misses[misses.size() / 2] + 1;
    const Line better = line_through(q, y, [&](double x, double v) {
      const double on_line = line.slope * v + line.offset;
      return miss(x, v) <= widest && on_line > lowest - 1 && on_line < highest + 1;
    });
    if (better.slope > 0) line = better;
  }

  // Where the model has many zeros, as after a Relu, the commonest integer there stands for zero. Where it also has
  // many at its largest value, as after a HardSigmoid, those two integers give the scale.
  const std::optional<double> at_zero = usual_integer_for(0, q, y);
  const double top = std::ranges::max(y);
  const std::optional<double> at_top = top > 0 && std::isfinite(top) ? usual_integer_for(top, q, y) : std::nullopt;
  if (at_zero && at_top && *at_top > *at_zero && line.left < kLargestLeftForLine)
    line.slope = (*at_top - *at_zero) / top;
  form.zero_point = {at_zero.value_or(std::round(line.offset) + 0.0)};
  form.scale = {parse_number(text("{:.5g}", 1 / line.slope)).value_or(1 / line.slope)};
}

Reading reading_of(StorageLayout form, std::span<const float> x, const Fingerprint& wanted) {
  const std::span<const double> y = wanted.values;
  if (!is_float(wanted.dtype)) return {std::move(form), plain_distance(x, y)};
  const auto are_finite = [](double a, double b) { return std::isfinite(a) && std::isfinite(b); };
  const Line line = line_through(x, y, are_finite);
  const int64_t finite = std::ranges::count(std::views::zip_transform(are_finite, x, y), true);
  const bool has_line = line.slope > 0 && finite >= std::max(kFewestForScale, std::ssize(x) / 4);
  if (is_float(form.dtype))
    return {std::move(form), std::min(plain_distance(x, y), has_line ? line.left + kCostOfGain : INFINITY)};
  if (!form.scale.empty()) return {std::move(form), line.left};
  if (!has_line) return {};
  fit_scale(x, y, line, form);
  return {std::move(form), line.left, true};
}

}  // namespace

Fingerprint::Fingerprint(DType model_type, const Tensor& tensor) : dtype(model_type), dims(tensor.dims()) {
  for (const int64_t i : spread_indices(tensor.size(), kPlacesInFingerprint)) values.push_back(number_at(tensor, i));
}

Tensor SavedTensor::as_type(DType dtype) const {
  const int64_t bits = static_cast<int64_t>(stored_.bytes().size()) * 8;
  if (is_raw_) return bits % bits_of(dtype) == 0 ? Tensor(dtype, {bits / bits_of(dtype)}, stored_.bytes()) : Tensor();
  // NumPy has no bfloat16, so its bits come as integers.
  const bool holds_bits = !is_float(stored_.dtype()) && bits_of(dtype) == bits_of(stored_.dtype());
  return holds_bits ? Tensor(dtype, stored_.dims(), stored_.bytes()) : stored_;
}

const std::vector<SavedTensor::Sampled>& SavedTensor::sampled_as(const Fingerprint& wanted) const {
  const auto [known, is_new] = sampled_.try_emplace({wanted.dtype, wanted.dims});
  if (!is_new || !is_numeric(stored_.dtype())) return known->second;
  using enum DType;
  std::vector<DType> types{is_raw_ ? wanted.dtype : stored_.dtype()};
  if (is_raw_ && is_float(wanted.dtype))
    types.append_range(std::array{kFloat32, kFloat16, kBfloat16, kInt8, kUint8, kInt16, kUint16, kFloat64});
  if (is_raw_ && wanted.dtype == kInt64) types.push_back(kInt32);
  if (stored_.dtype() == kUint16 && is_float(wanted.dtype)) types.push_back(kBfloat16);
  if (given_.dtype != kUndefined) types = {given_.dtype};
  for (const auto [index, dtype] : std::views::enumerate(types)) {
    const Tensor stored = index == 0 || dtype != types[0] ? as_type(dtype) : Tensor();
    if (!stored) continue;
    const bool fits_given = given_.is_arranged() && fits_rank(given_.layout, wanted.dims.size());
    for (StorageLayout form : fits_given ? std::vector{given_} : forms_for(stored, wanted.dims)) {
      if (count_of(stored_dims(wanted.dims, form)) != stored.size()) continue;
      std::tie(form.dtype, form.scale, form.zero_point, form.axis) =
          std::tuple(stored.dtype(), given_.scale, given_.zero_point, given_.axis);
      std::vector<float> values;
      for (const int64_t place :
           stored_places(wanted.dims, form, spread_indices(count_of(wanted.dims), kPlacesInFingerprint)))
        values.push_back(static_cast<float>(number_at(stored, place)));
      known->second.push_back({std::move(form), std::move(values)});
    }
  }
  return known->second;
}

std::vector<Reading> SavedTensor::readings_as(const Fingerprint& wanted) const {
  std::vector<Reading> readings;
  for (const Sampled& each : sampled_as(wanted)) {
    Reading reading = reading_of(each.form, each.values, wanted);
    if (reading.form.dtype != DType::kUndefined) readings.push_back(std::move(reading));
  }
  std::ranges::stable_sort(readings, {}, &Reading::distance);
  return readings;
}

Recorded SavedTensor::read(const StorageLayout& form, const Type& type) const {
  const Tensor stored = is_numeric(stored_.dtype()) ? as_type(form.dtype) : Tensor();
  return stored ? from_stored(stored, form, type) : Recorded();
}

double distance_beyond_chance(int64_t count) {
  if (count >= 200) return 0.8;
  if (count >= 32) return 0.4;
  return count >= kFewestForScale ? 0.04 : 1e-3;
}

std::string in_words(const StorageLayout& form, DType model_type) {
  std::vector<std::string> parts;
  if (!form.layout.empty()) parts.push_back(form.layout == "NHWC" ? "channels-last (NHWC)" : form.layout);
  if (form.shape) parts.push_back("in the shape " + to_text(*form.shape));
  if (form.align_channels > 1) parts.push_back(text("padded to a multiple of {} channels", form.align_channels));
  if (form.dtype != DType::kUndefined && form.dtype != model_type) parts.emplace_back(name_of(form.dtype));
  return join(parts, ", ");
}

}  // namespace assay::engines
