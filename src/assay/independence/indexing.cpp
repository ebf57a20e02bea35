#include <algorithm>

#include "assay/independence/rules.h"
#include "assay/interp/symbols.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"

// Operators that pick by indices. Exporters write mask[arange(batch), positions] with the rows' numbers as indices,
// which is sound only where each row picks from itself.
namespace assay::independence {
namespace {

bool is_row_number(const Fact& fact) { return fact.index && fact.index->stride == 1 && fact.index->bound == 1; }

// Returns the value of an input that has exactly one element, and otherwise an unknown size.
Dim scalar_in(const Step& s, size_t i) {
  return s.c.type(i).dims() && product(s.c.shape(i)) == 1 ? s.c.input_sizes(i).at(0) : Dim::unknown();
}

// The data has `stride` entries for each row on that axis, and the indices stay within their own row's.
bool picks_own_row(const Step& s, int64_t axis) {
  const std::optional<IndexRange>& index = s.fact(1).index;
  return index && s.fact(0).numbered_by == nullptr && s.fact(0).rows == RowLayout{axis, 1, index->stride} &&
         is_at_least(index->stride, index->bound);
}

std::optional<IndexRange> index_of_constant(const ops::Known& known) {
  if (!known.elements || known.type.dtype != DType::kInt64 || !interp::is_small(known.type)) return std::nullopt;
  const Dims values = integers_of(known.elements);
  if (values.empty() || std::ranges::min(values) < 0 || std::ranges::max(values) > INT32_MAX) return std::nullopt;
  return IndexRange{0, std::ranges::max(values) + 1};
}

std::optional<IndexRange> index_of_range(const Step& s) {
  const Dim limit = scalar_in(s, 1);
  if (limit.is_unknown() || !is_at_least(scalar_in(s, 0), 0) || !is_at_least(scalar_in(s, 2), 0)) return std::nullopt;
  return IndexRange{0, limit};
}

std::optional<IndexRange> index_after_arithmetic(const Step& s) {
  const auto index_in = [&](size_t i) { return s.fact(i).index ? s.fact(i).index : index_of_constant(s.c.known(i)); };
  const std::optional<IndexRange> a = index_in(0);
  const std::optional<IndexRange> b = index_in(1);
  if (s.c.node().is("Add"))
    return a && b ? std::optional(IndexRange{a->stride + b->stride, a->bound + b->bound - 1}) : std::nullopt;
  for (const size_t i : {0, 1}) {
    const std::optional<IndexRange>& other = i == 0 ? b : a;
    if (!other || other->bound != 1 || !s.fact(i).is_shared()) continue;
    if (const Dim factor = scalar_in(s, i); is_at_least(factor, 0)) return IndexRange{other->stride * factor, 1};
  }
  return std::nullopt;
}

bool makes_row_coordinate(Step& s) {
  if (!is_row_number(s.fact(0)) || s.c.shape(0).back() != 1) return false;
  for (size_t i = 1; i < s.c.input_count(); ++i) {
    if (s.fact(i).numbered_by != nullptr) return false;
  }
  return ops::axis_in(s.c.integer("axis"), s.rank(0)) == s.rank(0) - 1;
}

}  // namespace

void range(Step& s) {
  if (s.c.dtype(1) != DType::kInt64 || scalar_in(s, 0) != 0 || scalar_in(s, 1) != batch_size() || scalar_in(s, 2) != 1)
    refuse_batch_size();
  s.rows = RowLayout();
  s.accept(1);
}

void gather(Step& s) {
  const int64_t axis = ops::axis_in(s.c.integer(s.c.node().is("Gather") ? "axis" : "gather_axis", 0), s.rank(0));
  Dims to = ops::indices_below(s.rank(1));
  for (int64_t& each : to) each += axis;
  s.follow(1, to);
  s.consumes_row_numbers = picks_own_row(s, axis);
  if (s.consumes_row_numbers) return s.accept(0);
  to = axes_except(s.rank(0), axis, axis + 1);
  for (int64_t after = axis + 1; after < s.rank(0); ++after) to[after] += s.rank(1) - 1;
  s.follow(0, to);
}

// Nothing is broadcast: on every axis but one, an index reads or writes at its own position.
void gather_elements(Step& s) {
  const int64_t axis = ops::axis_in(s.c.integer("axis", 0), s.rank(0));
  const Dims others = axes_except(s.rank(0), axis, axis + 1);
  const bool scatters = !s.c.node().is("GatherElements");
  s.follow(0, others, Step::Fit::kExact);
  s.follow(1, scatters ? others : ops::indices_below(s.rank(1)), Step::Fit::kExact);
  s.follow(2, others, Step::Fit::kExact);
}

void gather_nd(Step& s) {
  const int64_t shared_axes = s.c.integer("batch_dims", 0);
  const int64_t kept = s.rank(1) - 1;
  if (kept < 0 || !s.c.shape(1).back().is_number()) throw ops::NotKnown();
  const int64_t addressed = s.c.shape(1).back().value();
  s.follow(1, axes_except(s.rank(1), kept, kept + 1), Step::Fit::kExact);
  const bool starts_with_row = s.fact(1).is_row_coordinate || (addressed == 1 && is_row_number(s.fact(1)));
  s.consumes_row_numbers =
      starts_with_row && shared_axes == 0 && s.fact(0).rows == RowLayout() && s.fact(0).numbered_by == nullptr;
  if (s.consumes_row_numbers) return s.accept(0);
  if (shared_axes < 0 || addressed < 1 || addressed > s.rank(0) - shared_axes) throw ops::NotKnown();
  Dims to = axes_except(s.rank(0), shared_axes, shared_axes + addressed);
  for (int64_t after = shared_axes + addressed; after < s.rank(0); ++after) to[after] += kept - shared_axes - addressed;
  s.follow(0, to, Step::Fit::kExact);
}

void follow_indices(Step& s, const ops::Known& known, Fact& output) {
  constexpr std::array kValuePreserving{"Cast",  "Expand",  "Flatten",   "Identity", "Reshape",
                                        "Slice", "Squeeze", "Transpose", "Unsqueeze"};
  const Node& node = s.c.node();
  if (node.is("Range") && output.rows) {
    output.numbered_by = &node;
    output.index = {1, 1};
    return;
  }
  if (known.type.dtype != DType::kInt64 || !output.depends_on_batch_size.empty()) return;
  if (std::ranges::any_of(kValuePreserving, [&](const char* name) { return node.is(name); }))
    output.index = s.fact(0).index;
  if (node.is("Range")) output.index = index_of_range(s);
  if (node.is("Add") || node.is("Mul")) output.index = index_after_arithmetic(s);
  if (node.is("Concat")) output.is_row_coordinate = makes_row_coordinate(s);
  if (node.is("Cast") || node.is("Identity")) output.is_row_coordinate = s.fact(0).is_row_coordinate;
  if (node.is("ArgMax") && s.c.type(0).shape && output.numbered_by == nullptr)
    output.index = {0, s.c.shape(0)[ops::axis_in(s.c.integer("axis", 0), s.rank(0))]};
  if (!output.index) output.index = index_of_constant(known);
}

}  // namespace assay::independence
