#include "assay/compare/picture_fit.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/parallel.h"
#include "assay/base/text.h"
#include "assay/tensor/elements.h"

namespace assay::compare {
namespace {

using inputs::ImageFrame;

constexpr int64_t kCellsAlong = 32;
constexpr int64_t kLongestKept = 1536;  // A larger picture is shrunk first.
constexpr double kWidestZoom = 2;       // of a crop

// A plainer way of resizing is preferred to one that leaves more than this share of its misfit.
constexpr double kClearlyBetter = 0.6;

// The mean of any rectangle of an image, from a table of sums.
class AreaMeans {
 public:
  explicit AreaMeans(const Tensor& image)
      : rows_(image.dims()[0]),
        columns_(image.dims()[1]),
        channels_(image.dims()[2]),
        sums_((rows_ + 1) * (columns_ + 1) * channels_) {
    const auto* values = image.data<double>();
    for (int64_t y = 0; y < rows_; ++y) {
      for (int64_t x = 0; x < columns_; ++x) {
        for (int64_t c = 0; c < channels_; ++c) {
          sums_[index(y + 1, x + 1, c)] = values[((y * columns_ + x) * channels_) + c] + sums_[index(y, x + 1, c)] +
                                          sums_[index(y + 1, x, c)] - sums_[index(y, x, c)];
        }
      }
    }
  }

  // The edges are shares of the image's sides.
  [[nodiscard]] double mean(double top, double left, double bottom, double right, int64_t c) const {
    const double area = (bottom - top) * (right - left) * static_cast<double>(rows_ * columns_);
    return (up_to(bottom, right, c) - up_to(top, right, c) - up_to(bottom, left, c) + up_to(top, left, c)) / area;
  }

 private:
  [[nodiscard]] int64_t index(int64_t y, int64_t x, int64_t c) const {
    return ((y * (columns_ + 1) + x) * channels_) + c;
  }

  [[nodiscard]] double up_to(double down, double across, int64_t c) const {
    const double y = down * static_cast<double>(rows_);
    const double x = across * static_cast<double>(columns_);
    const int64_t row = std::min(static_cast<int64_t>(y), rows_ - 1);
    const int64_t column = std::min(static_cast<int64_t>(x), columns_ - 1);
    const auto along = [&](int64_t at) {
      return std::lerp(sums_[index(at, column, c)], sums_[index(at, column + 1, c)], x - static_cast<double>(column));
    };
    return std::lerp(along(row), along(row + 1), y - static_cast<double>(row));
  }

  int64_t rows_, columns_, channels_;
  std::vector<double> sums_;
};

// A least-squares line through points.
struct Line {
  double n = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;

  void add(double level, double value) {
    ++n;
    x += level;
    y += value;
    xx += level * level;
    xy += level * value;
    yy += value * value;
  }
  [[nodiscard]] double spread() const { return n > 0 ? yy - (y * y / n) : 0; }
  [[nodiscard]] double gain() const { return xx * n > x * x * (1 + 1e-9) ? (xy - x * y / n) / (xx - x * x / n) : 0; }
  [[nodiscard]] double offset() const { return (y - gain() * x) / n; }
  [[nodiscard]] double residue() const { return std::max(spread() - (gain() * (xy - x * y / n)), 0.0); }
};

Tensor levels_of(const Tensor& pixels, int64_t channels) {
  const Dims& dims = pixels.dims();
  const int64_t shrink = ceil_div(std::max(dims[0], dims[1]), kLongestKept);
  const Tensor image = inputs::resampled(
      pixels, ImageFrame::filling(dims[0], dims[1], ceil_div(dims[0], shrink), ceil_div(dims[1], shrink)));
  return channels == 1 ? inputs::to_grey(image) : image;
}

class Fitter {
 public:
  Fitter(const Tensor& pixels, const Tensor& tensor)
      : whole_(ImageFrame::filling(pixels.dims()[0], pixels.dims()[1], tensor.dims()[0], tensor.dims()[1])),
        channels_(tensor.dims()[2]),
        picture_(levels_of(pixels, channels_)),
        tensor_(tensor) {}

  [[nodiscard]] PictureFit best() const {
    const auto rows = static_cast<double>(whole_.picture_height);
    const auto columns = static_cast<double>(whole_.picture_width);
    const double inside = std::min(whole_.height / rows, whole_.width / columns);
    const double cover = std::max(whole_.height / rows, whole_.width / columns);
    PictureFit best = fit(whole_, "stretch");
    const auto offer = [&](const PictureFit& other, double factor) {
      if (other.misfit < factor * best.misfit) best = other;
    };
    offer(centred(rows * cover, columns * cover, ""), kClearlyBetter);
    offer(centred(rows * inside, columns * inside, "letterbox"), kClearlyBetter);
    offer(centred(rows * inside, columns * inside, "letterbox-corner"), kClearlyBetter);

    // A crop may follow a resize by the shorter side, or one to the input's proportions, or none.
    const double shorter = std::min(rows, columns);
    std::vector<PictureFit> crops{{.frame = {.height = rows, .width = columns}, .resize = text("{}", shorter)}};
    if (cover >= 1) crops.clear();
    for (auto side = static_cast<int64_t>(shorter * cover) + 1;
         static_cast<double>(side) <= kWidestZoom * shorter * cover; ++side) {
      const double scale = static_cast<double>(side) / shorter;
      crops.push_back({.frame = {.height = rows * scale, .width = columns * scale}, .resize = std::to_string(side)});
      const double height = std::round(whole_.height * scale / cover);
      const double width = std::round(whole_.width * scale / cover);
      crops.push_back({.frame = {.height = height, .width = width}, .resize = text("{}x{}", height, width)});
    }
    parallel_for(std::ssize(crops), 1, [&](int64_t i, int64_t /*end*/) {
      const ImageFrame& size = crops[i].frame;
      crops[i] = fit(at(size.height, size.width, (whole_.height - size.height) / 2, (whole_.width - size.width) / 2),
                     crops[i].resize);
    });
    std::ranges::stable_sort(crops, {}, &PictureFit::misfit);
    PictureFit cropped;
    for (const PictureFit& crop : crops | std::views::take(6)) {
      const PictureFit exact = centred(crop.frame.height, crop.frame.width, crop.resize);
      if (exact.misfit < (exact.resize.contains('x') ? kClearlyBetter : 1) * cropped.misfit) cropped = exact;
    }
    // OpenCV's nearest neighbour lies half a pixel aside, so its stretch looks like one that is cropped by a pixel.
    if (!cropped.resize.contains('x') || cropped.frame.height > whole_.height + 1) offer(cropped, kClearlyBetter);
    return best;
  }

 private:
  [[nodiscard]] ImageFrame at(double height, double width, double top, double left) const {
    ImageFrame frame = whole_;
    std::tie(frame.height, frame.width, frame.top, frame.left) = std::tuple(height, width, top, left);
    return frame;
  }

  // Libraries round the sizes and the offsets to whole pixels, each in its own way, or not at all.
  [[nodiscard]] PictureFit centred(double height, double width, const std::string& resize) const {
    const auto spans = [&](double extent, double size) {
      const double share = resize == "letterbox-corner" ? 0 : 0.5;
      std::vector<std::pair<double, double>> all{{extent, (size - extent) * share}};
      for (const double whole : {std::max(std::floor(extent + 1e-6), 1.0), std::ceil(extent - 1e-6)}) {
        for (const double start : {std::floor((size - whole) * share), std::ceil((size - whole) * share)}) {
          if (!std::ranges::contains(all, std::pair(whole, start))) all.emplace_back(whole, start);
        }
      }
      return all;
    };
    PictureFit best{.misfit = INFINITY};
    for (const auto& [rows, top] : spans(height, whole_.height)) {
      for (const auto& [columns, left] : spans(width, whole_.width)) {
        const PictureFit each = fit(at(rows, columns, top, left), resize);
        if (each.misfit < best.misfit) best = each;
      }
    }
    return best;
  }

  struct Lines {
    std::array<Line, 3> same, reversed, margin;
  };

  // A cell that lies across an edge of the picture is left out.
  [[nodiscard]] Lines lines_for(const ImageFrame& frame) const {
    Lines lines;
    const int64_t down = std::min(kCellsAlong, whole_.input_height);
    const int64_t across = std::min(kCellsAlong, whole_.input_width);
    const auto edge = [](int64_t cell, int64_t cells, int64_t size) {
      const int64_t pixel = cell * size / cells;
      return static_cast<double>(pixel);
    };
    for (int64_t cell = 0; cell < down * across; ++cell) {
      const double y0 = edge(cell / across, down, whole_.input_height);
      const double y1 = edge((cell / across) + 1, down, whole_.input_height);
      const double x0 = edge(cell % across, across, whole_.input_width);
      const double x1 = edge((cell % across) + 1, across, whole_.input_width);
      const double top = (y0 - frame.top) / frame.height;
      const double bottom = (y1 - frame.top) / frame.height;
      const double left = (x0 - frame.left) / frame.width;
      const double right = (x1 - frame.left) / frame.width;
      const bool is_outside = bottom <= 0 || right <= 0 || top >= 1 || left >= 1;
      if (!is_outside && (top < 0 || left < 0 || bottom > 1 + 1e-9 || right > 1 + 1e-9)) continue;
      for (int64_t c = 0; c < channels_; ++c) {
        const double value =
            tensor_.mean(y0 / whole_.height, x0 / whole_.width, y1 / whole_.height, x1 / whole_.width, c);
        if (is_outside) {
          lines.margin.at(c).add(0, value);
          continue;
        }
        lines.same.at(c).add(picture_.mean(top, left, bottom, right, c), value);
        lines.reversed.at(c).add(picture_.mean(top, left, bottom, right, channels_ - 1 - c), value);
      }
    }
    return lines;
  }

  [[nodiscard]] PictureFit fit(const ImageFrame& frame, const std::string& resize) const {
    const Lines lines = lines_for(frame);
    const auto misfit_of = [&](const std::array<Line, 3>& inner) {
      double sum = 0;
      for (int64_t c = 0; c < channels_; ++c) {
        const Line& line = inner.at(c);
        const bool varies = line.n > 2 && line.spread() > 1e-12 * line.yy && line.gain() != 0;
        sum += varies ? std::min((line.residue() + lines.margin.at(c).spread()) / line.spread(), 1.0) : 1;
      }
      return (sum / static_cast<double>(channels_)) + 1e-9;
    };
    const double same = misfit_of(lines.same);
    const double reversed = misfit_of(lines.reversed);
    constexpr double kTells = 1.1;
    PictureFit found{frame, resize,
                     reversed * kTells<same, std::max(same, reversed)> kTells * std::min(same, reversed)};
    found.misfit = found.is_bgr ? reversed : same;
    for (int64_t c = 0; c < channels_; ++c) {
      const Line& line = (found.is_bgr ? lines.reversed : lines.same).at(c);
      found.gain.push_back(line.gain());
      found.offset.push_back(line.offset());
      if (const Line& margin = lines.margin.at(c); margin.n > 0) found.margin.push_back(margin.y / margin.n);
    }
    return found;
  }

  ImageFrame whole_;
  int64_t channels_;
  AreaMeans picture_, tensor_;
};

}  // namespace

PictureFit fit_picture(const Tensor& pixels, const Tensor& tensor) { return Fitter(pixels, tensor).best(); }

}  // namespace assay::compare
