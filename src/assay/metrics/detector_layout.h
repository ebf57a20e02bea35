#pragma once

#include "assay/metrics/tasks.h"

// How a detector's outputs hold its boxes. Each output is seen as a table with a row for each box.
namespace assay::metrics {

// A run of columns in one output.
struct Columns {
  size_t output = 0;
  int64_t width = 1;           // of the output's table
  bool is_transposed = false;  // The boxes are along the last axis.
  int64_t first = 0, count = 0;

  explicit operator bool() const { return count > 0; }
  [[nodiscard]] Columns part(int64_t from, int64_t size) const { return {output, width, is_transposed, from, size}; }
};

enum class BoxForm : uint8_t { kCorners, kCentre, kCornersYFirst, kCornerAndSize };
inline constexpr std::array kBoxForms{"corners", "centres and sizes", "corners with y first", "corners and sizes"};

struct DetectorLayout {
  enum class Scores : uint8_t { kAsTheyAre, kSigmoid, kSoftmax };

  Columns boxes;
  Columns scores;  // one for each class, unless there is a column of classes
  Columns classes, objectness;
  Columns sample;               // which of the batch a box belongs to, if they share one table
  std::optional<size_t> count;  // an output that says how many rows are filled
  BoxForm form = BoxForm::kCorners;
  bool are_shares = false;  // of the input's sides, and not pixels
  Scores activation = Scores::kAsTheyAre;
  int64_t background = -1;
  bool needs_suppression = false;

  // The boxes of one sample in a batch, in the picture's pixels.
  [[nodiscard]] std::vector<Box> boxes_in(const std::vector<Tensor>& outputs, int64_t row, int64_t batch,
                                          const inputs::ImageFrame& frame) const;
};

std::optional<DetectorLayout> find_detector_layout(const Clues& clues);

}  // namespace assay::metrics
