#include "assay/evaluate/pictures.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "assay/io/image_file.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"

namespace assay::evaluate {
namespace {

constexpr int64_t kLongestShown = 480;

// Its least value becomes black, and its greatest white.
Tensor pixels_in(const Tensor& tensor, const inputs::ImageAxes& axes, int64_t row) {
  std::vector<double> values(axes.height * axes.width * axes.channels);
  read(tensor, (row < axes.batch ? row : 0) * std::ssize(values), values);
  const Statistics ends = statistics_of(tensor_of(DType::kFloat64, {std::ssize(values)}, values));
  for (double& value : values)
    value = std::isfinite(value) && ends.max > ends.min ? 255 * (value - ends.min) / (ends.max - ends.min) : 0;
  const Tensor image =
      axes.channels_last
          ? tensor_of(DType::kUint8, {axes.height, axes.width, axes.channels}, values)
          : transpose(tensor_of(DType::kUint8, {axes.channels, axes.height, axes.width}, values), Dims{1, 2, 0});
  return broadcast_to(image, {axes.height, axes.width, 3});
}

}  // namespace

Tensor picture_of(const metrics::Example& example, const TensorMap& feeds, int64_t row) {
  Tensor pixels = io::is_image_file(example.file) ? io::load_image(example.file) : Tensor();
  for (const Tensor& tensor : feeds | std::views::values) {
    const auto axes = !pixels && tensor.is_array() ? inputs::ImageAxes::of(Type::of(tensor)) : std::nullopt;
    if (axes && axes->height == example.frame->input_height && axes->width == example.frame->input_width)
      pixels = pixels_in(tensor, *axes, row);
  }
  if (!pixels) return {};
  const Dims& dims = pixels.dims();
  const double scale = std::min(1.0, kLongestShown / static_cast<double>(std::max(dims[0], dims[1])));
  const auto side = [&](int64_t size) { return std::max<int64_t>(std::llround(static_cast<double>(size) * scale), 1); };
  return convert(inputs::resampled(pixels, inputs::ImageFrame::filling(dims[0], dims[1], side(dims[0]), side(dims[1]))),
                 DType::kUint8);
}

Tensor coloured(const metrics::Answer& mask) {
  constexpr double kGoldenAngle = 2.399963;
  constexpr uint8_t kOpacity = 150;
  Tensor image = Tensor::zeros(DType::kUint8, {mask.height, mask.width, 4});
  for (const auto [pixel, label] : std::views::enumerate(mask.classes)) {
    if (label <= 0) continue;
    uint8_t* to = image.mutable_data<uint8_t>() + (4 * pixel);
    for (int c = 0; c < 3; ++c)
      to[c] = static_cast<uint8_t>(
          127.5 + (127.5 * std::cos((kGoldenAngle * static_cast<double>(label - 1)) - (c * 2 * std::numbers::pi / 3))));
    to[3] = kOpacity;
  }
  return image;
}

}  // namespace assay::evaluate
