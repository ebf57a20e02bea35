#include <algorithm>

#include "assay/independence/rules.h"
#include "assay/ops/shapes.h"

// Operators that rearrange, cut or repeat a tensor. Here the batch size may come back as the size of an axis.
namespace assay::independence {
namespace {

// The entries for each row on an axis of this size, which must be a multiple of the batch size.
Dim entries_per_row(const Dim& size) {
  const std::optional<Dim> entries = exact_quotient(size, batch_size());
  if (!entries || mentions_batch(*entries) || !is_at_least(*entries, 0))
    refuse_mixing("makes an axis whose size is not known to be a multiple of the batch size");
  return *entries;
}

// The one place in a list of sizes that depends on the batch size, if there is one.
std::optional<int64_t> place_of_batch(const Step& s, size_t input) {
  std::optional<int64_t> place;
  for (int64_t i = 0; i < std::ssize(s.c.input_sizes(input)); ++i) {
    if (!s.depends_on_batch_size(input, i)) continue;
    if (place) refuse_batch_size();
    place = i;
  }
  return place;
}

// In memory the input is `before` blocks, each with one run of elements for every row. The new shape keeps the rows
// apart if the axes ahead of the batch's divide those blocks, and what is left of them divides that axis.
void reshape_rows(Step& s, Shape shape) {
  const RowLayout& old = s.rows_of(0);
  if (std::ranges::count_if(shape, mentions_batch) != 1) refuse_mixing("does not keep the batch on one axis");
  const int64_t axis = std::ranges::find_if(shape, mentions_batch) - shape.begin();
  const Dim before = product(ops::part_of(s.c.shape(0), 0, old.axis)) * old.outer;
  const std::optional<Dim> outer = exact_quotient(before, product(ops::part_of(shape, 0, axis)));
  const std::optional<Dim> inner = outer ? exact_quotient(entries_per_row(shape[axis]), *outer) : std::nullopt;
  if (!outer || !inner) refuse_mixing("may cut across the rows");
  s.rows = {axis, *outer, *inner};
  s.output_types = {Type::tensor(s.c.dtype(0), std::move(shape))};
  s.accept(0);
}

}  // namespace

void reshape(Step& s) {
  const Shape& old = s.c.shape(0);
  const auto old_axis = static_cast<size_t>(s.rows_of(0).axis);
  const bool copies = !s.c.flag("allowzero");
  Shape shape = s.c.input_sizes(1);
  std::optional<size_t> open;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (s.depends_on_batch_size(1, i)) {
      entries_per_row(shape[i]);
    } else if (shape[i] == -1) {
      shape[open.emplace(i)] = 1;
    } else if (shape[i] == 0 && copies) {
      shape[i] = old.at(i);
    } else if (!is_at_least(shape[i], copies ? 1 : 0, 1) && (i >= old.size() || !is_same(shape[i], old[i]))) {
      // It may turn out to be -1, or a 0 that copies the input's size.
      if (i == old_axis && copies) refuse_mixing("has a size that is not known where the batch was");
      shape[i] = Dim::unknown();
    }
  }
  if (open) {
    // The size for -1 may be a whole number for the batch as a whole and yet not for a single row.
    const std::optional<Dim> left = exact_quotient(product(old), product(shape));
    if (!left && std::ranges::none_of(shape, mentions_batch)) refuse_mixing("may cut across the rows");
    shape[*open] = left.value_or(Dim::unknown());
  }
  reshape_rows(s, std::move(shape));
  s.accept(1);
}

void regroup(Step& s) { reshape_rows(s, s.output_shape()); }

void transpose(Step& s) {
  Dims to = ops::indices_below(s.rank(0));
  const Dims order = s.c.integers("perm", Dims(to.rbegin(), to.rend()));
  for (int64_t i = 0; i < std::ssize(order); ++i) to.at(order[i]) = i;
  s.follow(0, to);
}

// The quantised form starts with the result's scale and zero point, and each part is followed by its own.
void concat(Step& s) {
  const bool is_quantized = !s.c.node().is("Concat");
  for (size_t i = is_quantized ? 2 : 0; i < s.c.input_count(); i += is_quantized ? 3 : 1) {
    const int64_t axis = ops::axis_in(s.c.integer("axis"), s.rank(i));
    if (s.fact(i).rows && s.rows_of(i).axis == axis)
      unsupported("joins tensors along the batch axis, so that axis of its result is not the batch");
    s.follow(i, axes_except(s.rank(i), axis, axis + 1), Step::Fit::kExact);
  }
}

void split(Step& s) {
  const int64_t axis = ops::axis_in(s.c.integer("axis", 0), s.rank(0));
  s.follow(0, axes_except(s.rank(0), axis, axis + 1));
}

// Exporters write x[:] as a slice from 0 to the axis's size, or to the largest integer.
void slice(Step& s) {
  const int64_t batch_axis = s.rows_of(0).axis;
  const Shape starts = s.c.moved_sizes("starts", 1, 10).value_or(Shape{});
  const Shape ends = s.c.moved_sizes("ends", 2, 10).value_or(Shape{});
  const Dims axes = s.c.moved_integers("axes", 3, 10).value_or(ops::indices_below(std::ssize(starts)));
  for (size_t i = 0; i < axes.size(); ++i) {
    const bool ends_by_batch = s.depends_on_batch_size(2, i);
    if (ops::axis_in(axes[i], s.rank(0)) != batch_axis) {
      if (ends_by_batch) refuse_batch_size();
      continue;
    }
    const Dim& end = ends.at(i);
    const bool reaches_end = end.is_number() ? end.value() >= INT32_MAX : is_same(end, s.c.shape(0)[batch_axis]);
    if (starts.at(i) != 0 || !reaches_end || (s.c.has_input(4) && s.c.input_integers(4).at(i) != 1)) refuse_mixing();
  }
  s.follow(0, ops::indices_below(s.rank(0)));
  if (s.c.has_input(2)) s.accept(2);
}

void pad(Step& s) {
  const Shape pads = s.c.moved_sizes("pads", 1, 11).value_or(Shape{});
  const Dims axes = s.c.has_input(3) ? s.c.input_integers(3) : ops::indices_below(s.rank(0));
  Dims to = ops::indices_below(s.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) {
    if (pads.at(i) != 0 || pads.at(i + axes.size()) != 0) to[ops::axis_in(axes[i], s.rank(0))] = kAcross;
  }
  s.follow(0, to);
}

// A shared tensor that is repeated for each row has rows from then on.
void expand(Step& s) {
  const Shape sizes = s.c.input_sizes(1);
  const int64_t rank = std::max(s.rank(0), std::ssize(sizes));
  const int64_t ahead = rank - std::ssize(sizes);
  const std::optional<int64_t> place = place_of_batch(s, 1);
  if (s.fact(0).rows) {
    const RowLayout& old = s.rows_of(0);
    const int64_t facing = old.axis + rank - s.rank(0) - ahead;
    if (place ? *place != facing || !is_same(sizes[facing], old.size()) : facing >= 0 && sizes[facing] != 1)
      refuse_mixing("repeats the rows by a size that is not theirs");
  } else if (place) {
    s.rows = {.axis = ahead + *place, .inner = entries_per_row(sizes[*place])};
  }
  s.follow_aligned(0, ops::indices_below(rank));
  s.accept(1);
}

void tile(Step& s) {
  const Shape repeats = s.c.input_sizes(1);
  const std::optional<int64_t> place = place_of_batch(s, 1);
  if (place && s.fact(0).is_shared()) {
    s.rows = {.axis = *place, .inner = entries_per_row(repeats[*place]) * s.c.shape(0).at(*place)};
  } else {
    RowLayout layout = s.rows_of(0);
    if (place) refuse_batch_size();
    if (!is_at_least(repeats.at(layout.axis), 0)) refuse_mixing();
    layout.outer = layout.outer * repeats[layout.axis];
    s.rows = layout;
  }
  s.accept(0);
  s.accept(1);
}

void constant_of_shape(Step& s) {
  const int64_t axis = place_of_batch(s, 0).value_or(0);
  s.rows = {.axis = axis, .inner = entries_per_row(s.c.input_sizes(0).at(axis))};
  s.accept(0);
}

}  // namespace assay::independence
