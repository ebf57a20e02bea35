#pragma once

#include "assay/rewrite/patch.h"

// What the rules on shapes and on the order of axes share.
namespace assay::rewrite {

// Whether the node leaves the elements in their order.
bool only_reshapes(const Node& node);

// The constant with which Reshape makes `to` of `from`, if one can: a 0 keeps a size, and one -1 takes the rest.
std::optional<Dims> target_for(const Shape& from, const Shape& to);

// The value in that shape, by one node with a constant, or by none. Null if that cannot be done.
Value* reshaped(Patch& p, Value* value, const Shape& shape);

// The value with its axes in that order, by one node or by none.
Value* transposed(Patch& p, Value* value, const Dims& permutation);

// Of a Transpose. Empty if the rank is not known.
Dims permutation_of(const Patch& p, const Node& node);

// The input of an elementwise node whose others are constants of one element, or null.
Value* sole_operand(const Patch& p, const Node& node);

}  // namespace assay::rewrite
