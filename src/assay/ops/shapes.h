#pragma once

#include <span>

#include "assay/ops/context.h"

// The pieces that shape rules are made of.
namespace assay::ops {

// Normalises an axis in [-rank, rank) to [0, rank).
int64_t axis_in(int64_t axis, int64_t rank);

// Normalises an index in [-size, size) to [0, size).
int64_t index_in(int64_t index, int64_t size);

// 0, 1, ..., count - 1
Dims indices_below(int64_t count);

// The permutation that swaps an axis with the last, and so also undoes itself.
Dims swap_with_last(int64_t axis, int64_t rank);

// For each of `rank` axes, whether it is among `axes`.
std::vector<bool> axes_in(std::span<const int64_t> axes, int64_t rank);

// The better known of two sizes that must be equal. `what` names them in the error.
Dim unify(const Dim& a, const Dim& b, std::string_view what);

// NumPy's broadcasting.
Shape broadcast(const Shape& a, const Shape& b);
Shape broadcast_inputs(const ShapeContext& c);

// Throws unless input `i` broadcasts to `shape` without enlarging it.
void require_broadcasts_to(const ShapeContext& c, size_t i, const Shape& shape);

// Whether an optional input is there, and not an empty tensor in its place.
bool is_given(const ShapeContext& c, size_t i);

// Throws unless the channels divide into so many groups.
void require_groups(const Dim& channels, int64_t groups);

// The axes in [first, last).
Shape part_of(const Shape& shape, int64_t first, int64_t last);

// The rules of operators whose output is like their first input, and like all their inputs broadcast together.
void like_first_input(ShapeContext& c);
void like_all_inputs(ShapeContext& c);

}  // namespace assay::ops
