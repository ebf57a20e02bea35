#pragma once

#include <functional>
#include <string>
#include <vector>

#include "assay/base/finding.h"
#include "assay/inputs/options.h"

namespace assay::inputs {

// One set of inputs for the model. It is read when it is needed, since a folder may hold thousands.
struct Sample {
  std::string name;  // its file, or "seed 0"

  // May add notes on how the tensors were adapted.
  std::function<TensorMap(std::vector<Finding>& notes)> load;

  // Of a file of tensors: those, as they are.
  std::function<std::vector<NamedTensor>()> read;

  // Of the first sample: what was passed over beside the samples. load() adds these to its notes.
  std::vector<Finding> warnings;

  bool is_further = false;  // see further_samples()
};

// At least one. They refer to the model, which must be in order.
std::vector<Sample> find_samples(const Model& model, const Options& options);

// What a check tries besides, if its inputs are generated: a second size for each dynamic axis, and each boolean flag
// the other way. Only samples on which the model is valid are given.
std::vector<Sample> further_samples(const Model& model, const Options& options);

// The first generated sample with rows of zeros, and rows of large values. None if the inputs are given, or have no
// floats that may take any value.
std::optional<Sample> edge_sample(const Model& model, const Options& options);

// For a command that takes one. If the user gave more, it says so when it is loaded.
Sample first_sample(const Model& model, const Options& options);

// One for each input, if --min-shape, --opt-shape or --max-shape is given. What is left out is as the nearest.
std::vector<ShapeRange> shape_ranges(const Model& model, const Options& options);

}  // namespace assay::inputs
