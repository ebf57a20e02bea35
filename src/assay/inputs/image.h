#pragma once

#include <optional>

#include "assay/inputs/options.h"

namespace assay::inputs {

// Where a picture lies in a model's input. A crop makes it reach beyond the input, and a letterbox leaves a margin.
struct ImageFrame {
  int64_t picture_height = 0, picture_width = 0;
  int64_t input_height = 0, input_width = 0;
  double top = 0, left = 0, height = 0, width = 0;  // of the whole picture, in the input's pixels

  [[nodiscard]] double picture_x(double x) const { return (x - left) * static_cast<double>(picture_width) / width; }
  [[nodiscard]] double picture_y(double y) const { return (y - top) * static_cast<double>(picture_height) / height; }

  // For a picture that fills an input of that size.
  static ImageFrame filling(int64_t rows, int64_t columns, int64_t input_rows, int64_t input_columns);
};

// The axes of an input that takes an image.
struct ImageAxes {
  bool channels_last = false;
  int64_t batch = -1;                           // -1 if there is no such axis
  int64_t channels = 3, height = 0, width = 0;  // a side is 0 if the model leaves it open

  // None unless the axes are [batch,] 1 or 3 channels, height and width, with the channels first or last.
  static std::optional<ImageAxes> of(const Type& type);
};

// How pictures become an input of `type`. By default a picture is scaled to cover the input, and cropped at the centre.
// Black and white become the ends of `range`, before they are normalised: by default 0 and 1 for floats, and 0 and 255
// for integers.
class ImageRecipe {
 public:
  // Throws if the options do not go with that input.
  ImageRecipe(const Type& type, const std::optional<Range>& range, const ImageOptions& options);

  [[nodiscard]] const ImageAxes& axes() const { return axes_; }
  [[nodiscard]] ImageFrame frame_for(int64_t rows, int64_t columns) const;
  // From uint8[height,width,3].
  [[nodiscard]] Tensor input_from(const Tensor& pixels) const;

  // What a level from 0 to 255 becomes in one of the input's channels, and the level of a letterbox's margin there.
  [[nodiscard]] double value_of(double level, int64_t channel) const;
  [[nodiscard]] double margin_level(int64_t channel) const { return pad_[channel]; }

 private:
  void read_sizes();

  ImageOptions options_;
  DType dtype_;
  ImageAxes axes_;
  bool follows_picture_ = false;
  int64_t shorter_ = 0, resized_height_ = 0, resized_width_ = 0;
  Range ends_;
  std::vector<double> mean_, deviation_, pad_;
};

// The picture as float64[height,width,channels] in the frame's input. What the picture does not cover is NaN.
Tensor resampled(const Tensor& pixels, const ImageFrame& frame, bool is_bicubic = false);

// Of float64[height,width,3], with one channel.
Tensor to_grey(const Tensor& image);

}  // namespace assay::inputs
