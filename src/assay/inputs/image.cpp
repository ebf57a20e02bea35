#include "assay/inputs/image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "assay/base/error.h"
#include "assay/base/parallel.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::inputs {
namespace {

// For an input whose height and width are dynamic.
constexpr int64_t kDefaultSide = 224;
constexpr int64_t kLongestSide = 16384;

constexpr double kLetterboxGrey = 114;

// Pillow's filters: a triangle, and Keys' cubic with a = -0.5.
double filter_at(double distance, bool is_bicubic) {
  const double x = std::abs(distance);
  if (!is_bicubic) return std::max(1 - x, 0.0);
  if (x < 1) return ((1.5 * x - 2.5) * x * x) + 1;
  return x < 2 ? ((((-0.5 * x + 2.5) * x) - 4) * x) + 2 : 0;
}

// Resamples one axis to `size` pixels, among which the old ones take up `extent` from `start` on. The filter widens
// with the scale, so that shrinking does not alias.
Tensor resample(const Tensor& image, int64_t axis, int64_t size, double start, double extent, bool is_bicubic) {
  Dims dims = image.dims();
  const int64_t old_size = std::exchange(dims[axis], size);
  const int64_t rows = count_of(dims, 0, axis);
  const int64_t inner = count_of(dims, axis + 1, 3);
  const double scale = static_cast<double>(old_size) / extent;
  const double stretch = std::max(scale, 1.0);
  const double radius = is_bicubic ? 2 * stretch : stretch;
  struct Taps {
    int64_t first = 0;
    std::vector<double> weights;  // none outside the picture
  };
  std::vector<Taps> taps(size);
  for (int64_t i = 0; i < size; ++i) {
    const double place = static_cast<double>(i) + 0.5 - start;
    if (place < 0 || place > extent) continue;
    const double centre = (place * scale) - 0.5;
    auto& [first, weights] = taps[i];
    first = std::max<int64_t>(std::llround(std::ceil(centre - radius)), 0);
    for (int64_t at = first; at < old_size && static_cast<double>(at) <= centre + radius; ++at)
      weights.push_back(filter_at((static_cast<double>(at) - centre) / stretch, is_bicubic));
    const double total = std::ranges::fold_left(weights, 0.0, std::plus{});
    for (double& weight : weights) weight /= total;
  }
  Tensor result = Tensor::uninitialized(DType::kFloat64, dims);
  parallel_for(rows * size, ceil_div(1 << 14, inner), [&](int64_t begin, int64_t end) {
    std::vector<double> source;
    for (int64_t i = begin; i < end; ++i) {
      const auto& [first, weights] = taps[i % size];
      const std::span out(result.mutable_data<double>() + (i * inner), inner);
      std::ranges::fill(out, weights.empty() ? NAN : 0);
      source.resize(weights.size() * inner);
      read(image, (i / size * old_size + first) * inner, source);
      for (size_t tap = 0; tap < weights.size(); ++tap) {
        for (int64_t j = 0; j < inner; ++j) out[j] += source[(tap * inner) + j] * weights[tap];
      }
    }
  });
  return result;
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

// "224", or "480x640"
std::pair<int64_t, int64_t> sides_in(const std::string& spelling, std::string_view flag) {
  const size_t cross = spelling.find('x');
  const int64_t rows = side_in(spelling.substr(0, cross), flag);
  return {rows, cross == std::string::npos ? rows : side_in(spelling.substr(cross + 1), flag)};
}

}  // namespace

ImageFrame ImageFrame::filling(int64_t rows, int64_t columns, int64_t input_rows, int64_t input_columns) {
  return {rows,
          columns,
          input_rows,
          input_columns,
          0,
          0,
          static_cast<double>(input_rows),
          static_cast<double>(input_columns)};
}

std::optional<ImageAxes> ImageAxes::of(const Type& type) {
  const Shape shape = type.shape.value_or(Shape{});
  if ((shape.size() != 3 && shape.size() != 4) || !is_numeric(type.dtype)) return std::nullopt;
  const std::span<const Dim> axes = std::span(shape).last(3);
  const auto size = [](const Dim& dim, int64_t fallback) { return dim.is_number() ? dim.value() : fallback; };
  const bool is_last = !counts_channels(axes[0]) && counts_channels(axes[2]);
  const ImageAxes found{is_last, shape.size() == 4 ? size(shape[0], 1) : -1, size(axes[is_last ? 2 : 0], 3),
                        size(axes[is_last ? 0 : 1], 0), size(axes[is_last ? 1 : 2], 0)};
  if (!counts_channels(found.channels) || std::ranges::contains(axes, Dim(0))) return std::nullopt;
  return found;
}

ImageRecipe::ImageRecipe(const Type& type, const std::optional<Range>& range, const ImageOptions& options)
    : options_(options), dtype_(type.dtype) {
  const std::optional<ImageAxes> axes = ImageAxes::of(type);
  if (!axes) {
    throw Error(Cause::kBadInput, text("the model's input is {}, which is not an image", type.to_text()),
                "an image needs the axes [batch,] 1 or 3 channels, height and width, with the channels first or last");
  }
  axes_ = *axes;
  read_sizes();
  ends_ = range.value_or(Range{0, is_float(dtype_) ? 1 : std::min(highest_of(dtype_), 255.0)});
  mean_ = per_channel(options.mean, "--mean", axes_.channels, 0);
  deviation_ = per_channel(options.deviation, "--std", axes_.channels, 1);
  pad_ = per_channel(options.pad, "--pad", axes_.channels, kLetterboxGrey);
  if (!options.pad.empty() && !options.resize.starts_with("letterbox")) bad_input("--pad needs --resize letterbox");
  if (std::ranges::min(deviation_) <= 0) bad_input("--std must be above 0");
  if (!range && std::ranges::max(mean_) > ends_.high)
    throw Error(Cause::kBadInput, text("--mean is {}, and white is {}", options.mean, ends_.high), "add --range 0,255");
}

void ImageRecipe::read_sizes() {
  const std::string& resize = options_.resize;
  const bool is_open = axes_.height == 0 && axes_.width == 0;
  follows_picture_ = options_.keeps_proportions && is_open && options_.crop.empty();
  const auto [rows, columns] =
      options_.crop.empty() ? std::pair(kDefaultSide, kDefaultSide) : sides_in(options_.crop, "--crop");
  if (axes_.height == 0) axes_.height = rows;
  if (axes_.width == 0) axes_.width = columns;
  if (!options_.crop.empty() && (axes_.height != rows || axes_.width != columns))
    bad_input("--crop is {}, and the model takes {}x{}", options_.crop, axes_.height, axes_.width);
  if (resize.empty() || resize == "stretch" || resize == "letterbox" || resize == "letterbox-corner") return;
  if (std::isalpha(static_cast<unsigned char>(resize[0])) != 0)
    bad_input("--resize takes a side, stretch, letterbox or letterbox-corner, and not \"{}\"", resize);
  if (resize.contains('x')) std::tie(resized_height_, resized_width_) = sides_in(resize, "--resize");
  if (!resize.contains('x')) shorter_ = side_in(resize, "--resize");
  const bool is_too_small = shorter_ > 0 ? !follows_picture_ && shorter_ < std::min(axes_.height, axes_.width)
                                         : resized_height_ < axes_.height || resized_width_ < axes_.width;
  if (is_too_small) bad_input("--resize {} leaves too little for a crop of {}x{}", resize, axes_.height, axes_.width);
}

ImageFrame ImageRecipe::frame_for(int64_t rows, int64_t columns) const {
  const auto real = [](int64_t size) { return static_cast<double>(size); };
  const auto whole = [](double size) { return std::max<int64_t>(std::llround(size), 1); };
  const double by_shorter = real(shorter_) / real(std::min(rows, columns));
  if (follows_picture_) {
    const double by_longer =
        real(options_.longest > 0 ? options_.longest : kLongestSide) / real(std::max(rows, columns));
    const double scale = std::min(by_shorter, by_longer);
    return ImageFrame::filling(rows, columns, whole(real(rows) * scale), whole(real(columns) * scale));
  }
  ImageFrame frame = ImageFrame::filling(rows, columns, axes_.height, axes_.width);
  if (options_.resize == "stretch") return frame;
  const double down = frame.height / real(rows);
  const double across = frame.width / real(columns);
  if (options_.resize.starts_with("letterbox")) {
    frame.height = real(whole(real(rows) * std::min(down, across)));
    frame.width = real(whole(real(columns) * std::min(down, across)));
    if (options_.resize == "letterbox-corner") return frame;
    frame.top = std::floor((real(axes_.height) - frame.height) / 2);
    frame.left = std::floor((real(axes_.width) - frame.width) / 2);
    return frame;
  }
  const double scale = std::max({down, across, by_shorter});
  frame.height = resized_height_ > 0 ? real(resized_height_) : real(rows) * scale;
  frame.width = resized_width_ > 0 ? real(resized_width_) : real(columns) * scale;
  frame.top = (real(axes_.height) - frame.height) / 2;
  frame.left = (real(axes_.width) - frame.width) / 2;
  return frame;
}

double ImageRecipe::value_of(double level, int64_t channel) const {
  return (ends_.low + (ends_.high - ends_.low) * level / 255 - mean_[channel]) / deviation_[channel];
}

Tensor ImageRecipe::input_from(const Tensor& pixels) const {
  Tensor image = resampled(pixels, frame_for(pixels.dims()[0], pixels.dims()[1]), options_.is_bicubic);
  if (axes_.channels == 1) image = to_grey(image);
  const std::span values(image.mutable_data<double>(), image.size());
  const bool is_whole = !is_float(dtype_);
  for (int64_t first = 0; first < image.size(); first += axes_.channels) {
    if (options_.is_bgr) std::ranges::reverse(values.subspan(first, axes_.channels));
    for (int64_t channel = 0; channel < axes_.channels; ++channel) {
      double& value = values[first + channel];
      value = value_of(std::isnan(value) ? pad_[channel] : std::clamp(value, 0.0, 255.0), channel);
      if (is_whole) value = std::clamp(std::round(value), lowest_of(dtype_), highest_of(dtype_));
    }
  }
  if (!axes_.channels_last) image = transpose(image, std::array<int64_t, 3>{2, 0, 1});
  Dims dims = image.dims();
  if (axes_.batch >= 0) dims.insert(dims.begin(), axes_.batch);
  return convert(broadcast_to(image, dims), dtype_);
}

Tensor resampled(const Tensor& pixels, const ImageFrame& frame, bool is_bicubic) {
  const Tensor rows = resample(pixels, 0, frame.input_height, frame.top, frame.height, is_bicubic);
  return resample(rows, 1, frame.input_width, frame.left, frame.width, is_bicubic);
}

Tensor to_grey(const Tensor& image) {
  Tensor grey = Tensor::uninitialized(DType::kFloat64, {image.dims()[0], image.dims()[1], 1});
  const auto* rgb = image.data<double>();
  for (int64_t i = 0; i < grey.size(); ++i) {
    grey.mutable_data<double>()[i] = 0.299 * rgb[3 * i] + 0.587 * rgb[3 * i + 1] + 0.114 * rgb[3 * i + 2];
  }
  return grey;
}

}  // namespace assay::inputs
