#pragma once

#include "assay/metrics/task.h"

// Mean average precision, as COCO's own tools compute it: over ten thresholds of overlap from 0.5 to 0.95, at 101
// levels of recall, with at most 100 boxes of a class in a picture.
namespace assay::metrics {

inline constexpr size_t kOverlaps = 10;

// The intersection over the union; for a crowd, over the area of `found`.
double overlap_of(const Box& found, const Box& truth);

// The tally has a hit for each box that was found, and among its sums the true boxes of each class.
Tally match_boxes(std::vector<Box> truths, std::vector<Box> found);

// Gives the mean over the classes at each threshold. They are NaN if there is no true box.
Summary average_precisions(std::span<const Tally> tallies);

}  // namespace assay::metrics
