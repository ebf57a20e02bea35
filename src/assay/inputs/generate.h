#pragma once

#include <optional>

#include "assay/inputs/options.h"

namespace assay::inputs {

bool is_mask(const Value& input);

// Random values that make sense for what the model does with the input: indices within the table that they look up,
// masks of ones and then zeros, positive numbers under a root. Other floats are standard normal. A `range` overrides.
Tensor generate(const Value& input, const Dims& dims, const std::optional<Range>& range, uint64_t seed);

// The nodes that use the input as indices into a tensor whose size the file leaves open.
std::vector<const Node*> lookups_of_open_size(const Value& input);

// Generated values as they seldom are: floats with zeros in their first row and large values in their last, and a NaN
// if the model tests for one; a mask that is padded on the left; ids beyond 32 bits, if the model hashes them. Empty if
// no such values make sense for the input.
Tensor with_edge_values(const Value& input, const Tensor& values);

}  // namespace assay::inputs
