#pragma once

#include <vector>

#include "assay/interp/evaluate.h"
#include "assay/ops/context.h"

// The arithmetic that a model does on its own shapes, done in symbols.
namespace assay::interp {

// Enough for a shape, and cheap to compute.
bool is_small(const Type& type);

// Gives `value`, whose type is set, these sizes over a divisor; as elements if all are whole numbers.
void give_sizes(ops::Known& value, Shape sizes, int64_t divisor = 1);

// Gives sizes to the outputs of a node whose shape rule has run, if they follow from those of its inputs.
void follow_sizes(ops::ShapeContext& c, const Setting& setting, std::vector<ops::Known>& outputs);

}  // namespace assay::interp
