#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/metrics/average_precision.h"
#include "assay/metrics/box_labels.h"
#include "assay/metrics/detector_layout.h"
#include "assay/tensor/elements.h"

// Decodes a detector's outputs, with the settings that YOLO's makers measure with.
namespace assay::metrics {
namespace {

constexpr double kLeastScore = 0.001, kSuppressingOverlap = 0.7;
constexpr size_t kMostCandidates = 3000, kMostBoxes = 100;

// Some columns, of one sample.
class Cells {
 public:
  Cells(const Columns& columns, const std::vector<Tensor>& outputs, int64_t row, int64_t batch) : columns_(columns) {
    if (!columns) return;
    const Tensor& tensor = outputs.at(columns.output);
    if (!tensor.is_array() || tensor.size() % (batch * columns.width) != 0)
      bad_input("an output is {}, which holds no table of boxes", tensor.type_text());
    values_.resize(tensor.size() / batch);
    read(tensor, row * std::ssize(values_), values_);
    rows_ = std::ssize(values_) / columns.width;
  }

  [[nodiscard]] int64_t rows() const { return rows_; }
  [[nodiscard]] double at(int64_t row, int64_t column = 0) const {
    const int64_t place = columns_.first + column;
    return values_[columns_.is_transposed ? (place * rows_) + row : (row * columns_.width) + place];
  }

 private:
  Columns columns_;
  std::vector<double> values_;
  int64_t rows_ = 0;
};

Box box_at(const Cells& cells, int64_t row, const DetectorLayout& layout, const inputs::ImageFrame& frame) {
  const std::array v{cells.at(row, 0), cells.at(row, 1), cells.at(row, 2), cells.at(row, 3)};
  Box box{v[0], v[1], v[2], v[3]};
  if (layout.form == BoxForm::kCentre)
    box = {v[0] - (v[2] / 2), v[1] - (v[3] / 2), v[0] + (v[2] / 2), v[1] + (v[3] / 2)};
  if (layout.form == BoxForm::kCornersYFirst) box = {v[1], v[0], v[3], v[2]};
  if (layout.form == BoxForm::kCornerAndSize) box = {v[0], v[1], v[0] + v[2], v[1] + v[3]};
  const double across = layout.are_shares ? static_cast<double>(frame.input_width) : 1;
  const double down = layout.are_shares ? static_cast<double>(frame.input_height) : 1;
  return {frame.picture_x(box.left * across), frame.picture_y(box.top * down), frame.picture_x(box.right * across),
          frame.picture_y(box.bottom * down)};
}

// The best class other than the background, and its score.
std::pair<int64_t, double> top_at(const Cells& scores, int64_t row, const DetectorLayout& layout) {
  int64_t top = layout.background == 0 ? 1 : 0;
  for (int64_t c = top + 1; c < layout.scores.count; ++c) {
    if (c != layout.background && scores.at(row, c) > scores.at(row, top)) top = c;
  }
  const double score = scores.at(row, top);
  if (layout.activation == DetectorLayout::Scores::kAsTheyAre) return {top, score};
  if (layout.activation == DetectorLayout::Scores::kSigmoid) return {top, 1 / (1 + std::exp(-score))};
  double sum = 0;
  for (int64_t c = 0; c < layout.scores.count; ++c) sum += std::exp(scores.at(row, c) - score);
  return {top, 1 / sum};
}

std::vector<Box> suppressed(std::vector<Box> boxes) {
  std::ranges::stable_sort(boxes, std::greater{}, &Box::score);
  std::vector<Box> kept;
  for (const Box& box : boxes | std::views::take(kMostCandidates)) {
    const auto covers = [&](const Box& other) {
      return other.label == box.label && overlap_of(box, other) > kSuppressingOverlap;
    };
    if (kept.size() < kMostBoxes && std::ranges::none_of(kept, covers)) kept.push_back(box);
  }
  return kept;
}

}  // namespace

std::vector<Box> DetectorLayout::boxes_in(const std::vector<Tensor>& outputs, int64_t row, int64_t batch,
                                          const inputs::ImageFrame& frame) const {
  const auto cells_of = [&](const Columns& columns) {
    return sample ? Cells(columns, outputs, 0, 1) : Cells(columns, outputs, row, batch);
  };
  const Cells places = cells_of(boxes);
  const Cells chances = cells_of(scores);
  const Cells labels = cells_of(classes);
  const Cells objects = cells_of(objectness);
  const Cells owners = cells_of(sample);
  if (chances.rows() != places.rows() || (classes && labels.rows() != places.rows()))
    bad_input("the model gives {} boxes, and scores or classes for another number", places.rows());
  const double filled = count ? number_at(outputs.at(*count), row) : INFINITY;
  std::vector<Box> found;
  for (int64_t i = 0; i < places.rows() && static_cast<double>(i) < filled; ++i) {
    if (sample && owners.at(i) != static_cast<double>(row)) continue;
    if (classes && !(labels.at(i) >= 0 && labels.at(i) < kMostBoxClasses)) continue;
    auto [label, score] = top_at(chances, i, *this);
    if (objectness) score *= objects.at(i);
    if (!(score > (classes ? 0 : kLeastScore))) continue;
    Box& box = found.emplace_back(box_at(places, i, *this, frame));
    box.score = score;
    box.label = classes ? std::llround(labels.at(i)) : label;
  }
  return needs_suppression ? suppressed(std::move(found)) : found;
}

}  // namespace assay::metrics
