#pragma once

#include "assay/metrics/labels.h"

namespace assay::metrics {

// What one run of the model takes: a file, or some of its rows.
struct Example {
  std::string name, file;
  int64_t first = 0, rows = 1, rows_in_file = 1;
  std::vector<int64_t> labels;  // one for each row, or none
  std::function<TensorMap()> feeds;
  size_t hash = 0;  // a hash of the feeds, by which duplicates are found

  // Labels that are no classes: a table's cell for each row, or an array whose first axis is the rows.
  std::vector<std::string> cells;
  std::function<Tensor()> target;

  // Where the picture lies in the input, once feeds() has been called. An image in a tensor is its own picture.
  std::shared_ptr<const inputs::ImageFrame> frame;
};

struct Examples {
  std::vector<Example> all;
  int64_t named_classes = 0;  // see Labels

  [[nodiscard]] int64_t rows() const;
  // At most `count` of the examples, starting at `first`.
  [[nodiscard]] Examples part(size_t first, size_t count = SIZE_MAX) const;
};

struct DataOptions {
  inputs::Options inputs;  // without a path they are generated
  Path holdout, labels;
  uint64_t samples = 0;  // for calibration; 0 for the usual number, or half if there are under twice as many
  int64_t usual_samples = 500;
  uint64_t holdout_samples = 5000;
  int64_t made_up = 32;  // how many are generated if there is no path
  bool are_labels_classes = true;
};

struct Data {
  Examples calibration, holdout;
  bool is_held_out = true;  // false if there are no samples but those that calibrate
};

// Draws the calibration and held-out sets in an order that follows from the seed. Each example is read once here, so
// that a bad one is reported early. The examples refer to the model, which must outlive them.
Data find_data(const Model& model, const DataOptions& options, std::vector<Finding>& findings);

// At most `most` samples of the held-out set if one is given, and else of the data, in the same order. No picture is
// read until its feeds are asked for, and none is kept.
Examples stream_data(const Model& model, const DataOptions& options, int64_t most, std::vector<Finding>& findings);

struct Split {
  Examples steering;
  Examples holdout;  // empty if none can be spared
};

// Splits the held-out samples into those that steer a search and those that measure its result. If there are few, the
// calibration samples steer too, provided that they `can_be_scored`.
Split split_for_search(const Data& data, bool can_be_scored);

}  // namespace assay::metrics
