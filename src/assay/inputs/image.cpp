#include "assay/inputs/image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "assay/base/error.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::inputs {
namespace {

// For an input whose height and width are dynamic.
constexpr int64_t kDefaultSide = 224;
constexpr int64_t kLongestSide = 16384;

// Resamples one axis to `size`, taking `scale` old pixels for each new one, about the centre. The triangle filter
// widens with the scale, so that shrinking does not alias.
Tensor resample(const Tensor& image, int64_t axis, int64_t size, double scale) {
  Dims dims = image.dims();
  const int64_t old_size = std::exchange(dims[axis], size);
  const int64_t rows = count_of(dims, 0, axis);
  const int64_t inner = count_of(dims, axis + 1, 3);
  const double radius = std::max(scale, 1.0);
  Tensor result = Tensor::zeros(DType::kFloat64, dims);
  std::vector<double> source(inner);
  for (int64_t i = 0; i < size; ++i) {
    const double centre = (static_cast<double>(old_size - 1) + static_cast<double>(2 * i + 1 - size) * scale) / 2;
    const int64_t first = std::max<int64_t>(std::llround(std::ceil(centre - radius)), 0);
    const int64_t last = std::min<int64_t>(std::llround(std::floor(centre + radius)), old_size - 1);
    const auto weight = [&](int64_t at) { return 1 - std::abs(static_cast<double>(at) - centre) / radius; };
    double total = 0;
    for (int64_t at = first; at <= last; ++at) total += weight(at);
    for (int64_t row = 0; row < rows; ++row) {
      double* out = result.mutable_data<double>() + (row * size + i) * inner;
      for (int64_t at = first; at <= last; ++at) {
        read(image, (row * old_size + at) * inner, source);
        for (int64_t j = 0; j < inner; ++j) out[j] += source[j] * (weight(at) / total);
      }
    }
  }
  return result;
}

Tensor to_grey(const Tensor& image) {
  Tensor grey = Tensor::uninitialized(DType::kFloat64, {image.dims()[0], image.dims()[1], 1});
  const auto* rgb = image.data<double>();
  for (int64_t i = 0; i < grey.size(); ++i) {
    grey.mutable_data<double>()[i] = 0.299 * rgb[3 * i] + 0.587 * rgb[3 * i + 1] + 0.114 * rgb[3 * i + 2];
  }
  return grey;
}

bool counts_channels(const Dim& dim) { return dim == 1 || dim == 3; }

std::vector<double> per_channel(const std::string& list, std::string_view flag, int64_t channels, double fallback) {
  std::vector<double> numbers;
  for (const std::string& part : list.empty() ? std::vector<std::string>() : split(list, ','))
    numbers.push_back(parse_number(trim(part)).value_or(NAN));
  if (numbers.size() <= 1) numbers.resize(channels, numbers.empty() ? fallback : numbers[0]);
  if (std::ssize(numbers) != channels || !std::ranges::all_of(numbers, [](double each) { return std::isfinite(each); }))
    bad_input("{} takes one number, or one for each of {} joined by commas, and not \"{}\"", flag,
              counted(channels, "channel"), list);
  return numbers;
}

int64_t side_in(const std::string& spelling, std::string_view flag) {
  const int64_t side = parse_integer(spelling).value_or(0);
  if (side < 1 || side > kLongestSide)
    bad_input("{} takes a side from 1 to {} pixels, and not \"{}\"", flag, kLongestSide, spelling);
  return side;
}

struct Recipe {
  Recipe(const Type& type, const std::optional<Range>& range, const ImageOptions& options) {
    const Shape shape = type.shape.value_or(Shape{});
    const auto not_an_image = [&] {
      throw Error(
          Cause::kBadInput, text("the model's input is {}, which is not an image", type.to_text()),
          "an image needs the axes [batch,] 1 or 3 channels, height and width, with the channels first or last");
    };
    if ((shape.size() != 3 && shape.size() != 4) || !is_numeric(type.dtype)) not_an_image();
    const std::span<const Dim> axes = std::span(shape).last(3);
    channels_last = !counts_channels(axes[0]) && counts_channels(axes[2]);
    const auto size = [](const Dim& dim, int64_t fallback) { return dim.is_number() ? dim.value() : fallback; };
    const size_t cross = options.crop.find('x');
    const int64_t rows = options.crop.empty() ? kDefaultSide : side_in(options.crop.substr(0, cross), "--crop");
    const int64_t columns = cross == std::string::npos ? rows : side_in(options.crop.substr(cross + 1), "--crop");
    batch = shape.size() == 4 ? size(shape[0], 1) : -1;
    channels = size(axes[channels_last ? 2 : 0], 3);
    height = size(axes[channels_last ? 0 : 1], rows);
    width = size(axes[channels_last ? 1 : 2], columns);
    if (!counts_channels(channels) || height == 0 || width == 0) not_an_image();
    if (!options.crop.empty() && (height != rows || width != columns))
      bad_input("--crop is {}, and the model takes {}x{}", options.crop, height, width);
    if (!options.resize.empty() && options.resize != "stretch") shorter = side_in(options.resize, "--resize");
    if (shorter > 0 && shorter < std::min(height, width))
      bad_input("--resize {} leaves too little for a crop of {}x{}", shorter, height, width);

    ends = range.value_or(Range{0, is_float(type.dtype) ? 1 : std::min(highest_of(type.dtype), 255.0)});
    mean = per_channel(options.mean, "--mean", channels, 0);
    deviation = per_channel(options.deviation, "--std", channels, 1);
    if (std::ranges::min(deviation) <= 0) bad_input("--std must be above 0");
    if (!range && std::ranges::max(mean) > ends.high)
      throw Error(Cause::kBadInput, text("--mean is {}, and white is {}", options.mean, ends.high),
                  "add --range 0,255");
  }

  bool channels_last;
  int64_t batch;  // -1 if there is no such axis
  int64_t channels, height, width;
  int64_t shorter = 0;
  Range ends;
  std::vector<double> mean, deviation;
};

}  // namespace

void require_fit(const Type& type, const std::optional<Range>& range, const ImageOptions& options) {
  const Recipe recipe(type, range, options);
}

Tensor image_as_input(const Tensor& pixels, const Type& type, const std::optional<Range>& range,
                      const ImageOptions& options) {
  const Recipe to(type, range, options);
  const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  double down = ratio(pixels.dims()[0], to.height);
  double across = ratio(pixels.dims()[1], to.width);
  if (options.resize != "stretch") down = across = std::min(down, across);
  if (to.shorter > 0) down = across = std::min(down, ratio(std::min(pixels.dims()[0], pixels.dims()[1]), to.shorter));
  Tensor image = resample(resample(pixels, 0, to.height, down), 1, to.width, across);
  if (to.channels == 1) image = to_grey(image);
  const std::span values(image.mutable_data<double>(), image.size());
  for (int64_t first = 0; first < image.size(); first += to.channels) {
    if (options.is_bgr) std::ranges::reverse(values.subspan(first, to.channels));
    for (int64_t channel = 0; channel < to.channels; ++channel) {
      double& value = values[first + channel];
      value = (to.ends.low + (to.ends.high - to.ends.low) * value / 255 - to.mean[channel]) / to.deviation[channel];
      if (!is_float(type.dtype)) value = std::clamp(std::round(value), lowest_of(type.dtype), highest_of(type.dtype));
    }
  }
  if (!to.channels_last) image = transpose(image, std::array<int64_t, 3>{2, 0, 1});
  Dims dims = image.dims();
  if (to.batch >= 0) dims.insert(dims.begin(), to.batch);
  return convert(broadcast_to(image, dims), type.dtype);
}

}  // namespace assay::inputs
