#pragma once

#include <functional>
#include <string>
#include <vector>

#include "assay/base/finding.h"
#include "assay/inputs/image.h"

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

  // Of a picture: where it lies in the input. load() fills this in.
  std::shared_ptr<const ImageFrame> frame;
};

// The sample also gives this finding when it is loaded.
Sample with_finding(Sample sample, Finding finding);

// At least one. They refer to the model, which must be in order.
std::vector<Sample> find_samples(const Model& model, const Options& options);

// What a check tries besides, if its inputs are generated: a second size for each dynamic axis, and each boolean flag
// the other way. Only samples on which the model is valid are given.
std::vector<Sample> further_samples(const Model& model, const Options& options);

// A generated sample whose sequence axes, or else whose batch, have that size: see size_that_reaches(). None if the
// inputs are given, or if the model does not run so within `most_work` arithmetic operations.
std::optional<Sample> large_sample(const Model& model, const Options& options, int64_t size, double most_work);

// The first generated sample with_edge_values(). None if the inputs are given, or if none has such values.
std::optional<Sample> edge_sample(const Model& model, const Options& options);

// The `number`th sample that is none of find_samples(), counted from 1: of another seed, or else the first that the
// user gave with its values moved and scaled. None if the model is valid on no such values.
std::optional<Sample> other_sample(const Model& model, const Options& options, uint64_t number);

// The sample with masks that are padded on the left. None if that changes nothing,
// or if the model is not valid so.
std::optional<Sample> left_padded(const Model& model, const Sample& sample);

// For a command that takes one. If the user gave more, it says so when it is loaded.
Sample first_of(const std::vector<Sample>& samples, const Options& options);

// One for each input, if --min-shape, --opt-shape or --max-shape is given. What is left out is as the nearest.
std::vector<ShapeRange> shape_ranges(const Model& model, const Options& options);

}  // namespace assay::inputs
