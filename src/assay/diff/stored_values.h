#pragma once

#include <string>

#include "assay/ir/graph.h"

// Describes how the constants and attributes of two nodes differ.
namespace assay::diff {

enum class ValueDisplay : uint8_t { kAll, kNoWeights };

// Whether an attribute is short enough to print, and `display` allows it. The attribute may be null.
bool can_show(const Attribute* attribute, ValueDisplay display);

// "is 3 for 2", or "differs at 3 of 64 values, by up to 0.25"
std::string constants_differ(const Tensor& a, const Tensor& b, ValueDisplay display);

// Describes how two attributes differ without printing their values. Either may be null.
std::string attributes_differ(const Attribute* a, const Attribute* b);

}  // namespace assay::diff
