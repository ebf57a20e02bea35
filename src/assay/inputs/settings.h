#pragma once

#include "assay/inputs/options.h"

// Inputs that hold settings, such as lengths and scales, which are valid only if they agree with other inputs.
namespace assay::inputs {

// How much of a row is not padding. The rows differ: three quarters, all, and half of the length in turn.
int64_t unpadded_length(int64_t length, int64_t row);

// Whether a node reads the input as one of those settings.
bool is_setting(const Value& input);

// For indices into tensors whose sizes follow from the feeds: the places that all of those have.
std::optional<Range> range_of_indices(const Model& model, const Value& input, const TensorMap& feeds);

// Values for those inputs that fit the other feeds.
TensorMap fitting_settings(const Model& model, const TensorMap& feeds);

}  // namespace assay::inputs
