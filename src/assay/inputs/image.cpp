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

}  // namespace

Tensor image_as_input(const Tensor& pixels, const Type& type, const std::optional<Range>& range) {
  const Shape shape = type.shape.value_or(Shape{});
  const auto not_an_image = [&] {
    throw Error(Cause::kBadInput, text("the model's input is {}, which is not an image", type.to_text()),
                "an image needs the axes [batch,] 1 or 3 channels, height and width, with the channels first or last");
  };
  if ((shape.size() != 3 && shape.size() != 4) || !is_numeric(type.dtype)) not_an_image();
  const std::span<const Dim> axes = std::span(shape).last(3);
  const bool channels_last = !counts_channels(axes[0]) && counts_channels(axes[2]);
  const auto size = [](const Dim& dim, int64_t fallback) { return dim.is_number() ? dim.value() : fallback; };
  const int64_t channels = size(axes[channels_last ? 2 : 0], 3);
  const int64_t height = size(axes[channels_last ? 0 : 1], kDefaultSide);
  const int64_t width = size(axes[channels_last ? 1 : 2], kDefaultSide);
  if (!counts_channels(channels) || height == 0 || width == 0) not_an_image();

  const double scale = std::min(static_cast<double>(pixels.dims()[0]) / static_cast<double>(height),
                                static_cast<double>(pixels.dims()[1]) / static_cast<double>(width));
  Tensor image = resample(resample(pixels, 0, height, scale), 1, width, scale);
  if (channels == 1) image = to_grey(image);
  const auto [low, high] = range.value_or(Range{0, is_float(type.dtype) ? 1 : std::min(highest_of(type.dtype), 255.0)});
  for (double& value : std::span(image.mutable_data<double>(), image.size())) {
    value = low + (high - low) * value / 255;
    if (!is_float(type.dtype)) value = std::clamp(std::round(value), lowest_of(type.dtype), highest_of(type.dtype));
  }
  if (!channels_last) image = transpose(image, std::array<int64_t, 3>{2, 0, 1});
  Dims dims = image.dims();
  if (shape.size() == 4) dims.insert(dims.begin(), size(shape[0], 1));
  return convert(broadcast_to(image, dims), type.dtype);
}

}  // namespace assay::inputs
