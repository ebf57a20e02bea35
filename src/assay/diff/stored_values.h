#pragma once

#include <string>

#include "assay/ir/graph.h"

// Words for how the values that two nodes store differ.
namespace assay::diff {

enum class Showing : uint8_t { kAll, kNoWeights };

// Whether an attribute is short enough to be spelt out, and may be. It may be null.
bool can_show(const Attribute* attribute, Showing showing);

// "is 3 for 2", or "differs at 3 of 64 values, by up to 0.25"
std::string constants_differ(const Tensor& a, const Tensor& b, Showing showing);

// The same without any of their values. Either may be null.
std::string attributes_differ(const Attribute* a, const Attribute* b);

}  // namespace assay::diff
