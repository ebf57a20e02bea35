#pragma once

#include "assay/metrics/task.h"

namespace assay::metrics {

// No class is numbered higher.
inline constexpr int64_t kMostBoxClasses = 100'000;

// A file of annotations in COCO's format. A box's label is its category's place in the order of their ids.
struct CocoLabels {
  explicit CocoLabels(Path path);

  // Throws if the file does not list the picture.
  [[nodiscard]] Answer of(const Path& picture) const;

  Path file;
  std::vector<std::pair<int64_t, std::string>> categories;  // each id and name
  std::map<std::string, Answer> pictures;                   // by the name of the file, without its folders
};

// YOLO's labels: a class and a box's centre, width and height, or the points of an outline, as shares of the picture.
Box yolo_box(std::span<const double> numbers, const inputs::ImageFrame& frame);
std::vector<Box> load_yolo_labels(const Path& file, const inputs::ImageFrame& frame);

}  // namespace assay::metrics
