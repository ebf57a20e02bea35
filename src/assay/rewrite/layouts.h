#pragma once

#include "assay/rewrite/patch.h"

// What the rules on shapes and on the order of axes share.
namespace assay::rewrite {

// Whether the node leaves the elements in their order.
bool only_reshapes(const Node& node);

// The sizes that a tensor holds, as numbers or symbols, if they are known.
std::optional<Shape> listed_sizes(const ops::Known& known);

// A constant target with which Reshape turns `from` into `to`, if there is one: 0 copies a size, and one -1 is
// inferred. A -1 fails if another size is 0, so it is written only if none can be, or at the axis `has_open`, where the
// model already has one.
std::optional<Dims> target_for(const Shape& from, const Shape& to, std::optional<size_t> has_open = {});

// Prepares `value` so that a Reshape without allowzero treats each 0 in `target` as a size of 0.
Value* emulate_allowzero(Patch& p, Value* value, Value* target);

// The value in that shape, by one node with a constant, or by none. Null if that cannot be done.
Value* reshaped(Patch& p, Value* value, const Shape& shape);

// The value with its axes in that order, by one node or by none.
Value* transposed(Patch& p, Value* value, const Dims& permutation);

// The permutation of a Transpose node. Empty if the rank is not known.
Dims permutation_of(const Patch& p, const Node& node);

// The input of an elementwise node whose others are constants of one element, or null.
Value* sole_operand(const Patch& p, const Node& node);

}  // namespace assay::rewrite
