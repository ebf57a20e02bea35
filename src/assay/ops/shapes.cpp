#include "assay/ops/shapes.h"

#include <ranges>

#include "assay/ir/empty_axes.h"

namespace assay::ops {

int64_t axis_in(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) invalid_model("there is no axis {} in a tensor of rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

int64_t index_in(int64_t index, int64_t size) {
  if (index < -size || index >= size) invalid_model("the index {} is outside an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

Dims indices_below(int64_t count) {
  // An axis of an empty tensor may have any size.
  require_memory_for(byte_size(DType::kInt64, count));
  return {std::from_range, std::views::iota(int64_t{0}, count)};
}

Dims swap_with_last(int64_t axis, int64_t rank) {
  Dims permutation = indices_below(rank);
  std::swap(permutation.at(axis), permutation.at(rank - 1));
  return permutation;
}

std::vector<bool> axes_in(std::span<const int64_t> axes, int64_t rank) {
  std::vector<bool> chosen(rank);
  for (const int64_t axis : axes) chosen[axis_in(axis, rank)] = true;
  return chosen;
}

Dim unify(const Dim& a, const Dim& b, std::string_view what) {
  if (conflict(a, b)) invalid_model("{} must be equal, but are {} and {}", what, a.to_text(), b.to_text());
  return b.is_number() || a.is_unknown() ? b : a;
}

Shape broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  auto dim = result.end() - std::ssize(shorter);
  for (const Dim& other : shorter) {
    if (*dim == 1 || (other.is_number() && other != 1 && !dim->is_number())) {
      *dim = other;
    } else if (other != 1 && conflict(*dim, other)) {
      invalid_model("the shapes {} and {} do not broadcast", to_text(a), to_text(b));
    } else if (!other.is_number() && !dim->is_number() && *dim != other) {
      *dim = broadcast_size(*dim, other);
    }
    ++dim;
  }
  return result;
}

Shape broadcast_inputs(const ShapeContext& c) {
  Shape shape = c.shape(0);
  for (size_t i = 1; i < c.input_count(); ++i) shape = broadcast(shape, c.shape(i));
  return shape;
}

void require_broadcasts_to(const ShapeContext& c, size_t i, const Shape& shape) {
  if (!may_be_equal(broadcast(c.shape(i), shape), shape)) {
    invalid_model("input {} has the shape {}, which does not fit {}", i, to_text(c.shape(i)), to_text(shape));
  }
}

bool is_given(const ShapeContext& c, size_t i) { return c.has_input(i) && product(c.shape(i)) != 0; }

void require_groups(const Dim& channels, int64_t groups) {
  if (groups < 1 || conflict(channels / groups * groups, channels)) {
    invalid_model("{} channels do not divide into {} groups", channels.to_text(), groups);
  }
}

Shape part_of(const Shape& shape, int64_t first, int64_t last) { return {shape.begin() + first, shape.begin() + last}; }

void like_first_input(ShapeContext& c) { c.set_type(c.dtype(0), c.shape(0)); }

void like_all_inputs(ShapeContext& c) { c.set_type(c.common_dtype(), broadcast_inputs(c)); }

}  // namespace assay::ops
