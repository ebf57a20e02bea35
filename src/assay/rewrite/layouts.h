#pragma once

#include "assay/rewrite/patch.h"

// What the rules on shapes and on the order of axes share.
namespace assay::rewrite {

// Whether the node leaves the elements in their order.
bool only_reshapes(const Node& node);

// The sizes that a tensor holds, as numbers or symbols, if they are known.
std::optional<Shape> listed_sizes(const ops::Known& known);

// The constant with which Reshape makes `to` of `from`, if one can: a 0 keeps a size, and one -1 takes the rest. A -1
// fails if another size is 0, so it is written only if none can be, or at the axis where the model `has_open` one.
std::optional<Dims> target_for(const Shape& from, const Shape& to, std::optional<size_t> has_open = {});

// The value, or its elements in a shape from which a Reshape without allowzero takes each 0 in `target` as a size.
Value* ready_for_zeros(Patch& p, Value* value, Value* target);

// The value in that shape, by one node with a constant, or by none. Null if that cannot be done.
Value* reshaped(Patch& p, Value* value, const Shape& shape);

// The value with its axes in that order, by one node or by none.
Value* transposed(Patch& p, Value* value, const Dims& permutation);

// Of a Transpose. Empty if the rank is not known.
Dims permutation_of(const Patch& p, const Node& node);

// The input of an elementwise node whose others are constants of one element, or null.
Value* sole_operand(const Patch& p, const Node& node);

}  // namespace assay::rewrite
