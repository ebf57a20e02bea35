#include <algorithm>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

struct Range {
  int64_t start = 0, end = INT64_MAX, step = 1;

  // Where it starts and how many elements it has, along an axis of `size`.
  [[nodiscard]] std::pair<int64_t, int64_t> along(int64_t size) const {
    if (size <= 0) return {0, 0};
    const auto from_front = [&](int64_t index) { return index < 0 ? index + size : index; };
    const int64_t stride = std::clamp(step, -size, size);
    const int64_t first = std::clamp<int64_t>(from_front(start), 0, step > 0 ? size : size - 1);
    const int64_t last =
        step > 0 ? std::clamp<int64_t>(from_front(end), 0, size) : std::clamp<int64_t>(from_front(end), -1, size - 1);
    const int64_t distance = step > 0 ? last - first : first - last;
    if (distance <= 0) return {0, 0};
    return {first, (distance - 1) / std::abs(stride) + 1};
  }
};

// The same where a size or an end is a symbol. Exporters write the largest integers for "to the end".
Dim length_of(const Dim& start, const Dim& end, int64_t step, const Dim& size) {
  if (start.is_number() && end.is_number() && size.is_number())
    return Range{start.value(), end.value(), step}.along(size.value()).second;
  const auto clamped = [&](const Dim& index, const Dim& low, const Dim& high) {
    if (is_at_least(index, INT32_MAX)) return high;
    if (is_at_least(-INT32_MAX, index)) return low;
    if (is_at_least(index, 0)) return smaller(index, high);
    return is_at_least(-1, index) ? larger(index + size, low) : Dim::unknown();
  };
  const int64_t stride = std::abs(std::clamp<int64_t>(step, -INT32_MAX, INT32_MAX));
  const Dim span = step > 0 ? clamped(end, 0, size) - clamped(start, 0, size)
                            : clamped(start, 0, size - 1) - clamped(end, -1, size - 1);
  const Dim length = larger((span + stride - 1) / stride, 0);
  // Backwards, the start is clamped to the first element, which an empty axis lacks.
  return step > 0 || is_at_least(size, 1) ? length : smaller(length, size);
}

struct Bounds {
  Dim start = 0, end = INT64_MAX;
  int64_t step = 1;
};

// One for each axis of the input.
std::vector<Bounds> bounds_of(ShapeContext& c) {
  const auto starts = c.moved_sizes("starts", 1, 10);
  const auto ends = c.moved_sizes("ends", 2, 10);
  if (!starts || !ends) invalid_model("its starts or ends are missing");
  const Dims axes = c.moved_integers("axes", 3, 10).value_or(indices_below(std::ssize(*starts)));
  const Dims steps = c.has_input(4) ? c.input_integers(4) : Dims(starts->size(), 1);
  if (ends->size() != starts->size() || axes.size() != starts->size() || steps.size() != starts->size()) {
    invalid_model("its starts, ends, axes and steps differ in length");
  }
  if (std::ranges::contains(steps, 0)) invalid_model("a step is 0");

  std::vector<Bounds> bounds(c.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) bounds[axis_in(axes[i], c.rank(0))] = {(*starts)[i], (*ends)[i], steps[i]};
  return bounds;
}

Estimate slice(const Estimate& x, const std::vector<Range>& ranges) {
  Dims dims = x.dims();
  Dims strides = strides_of(dims);
  int64_t offset = 0;
  for (size_t i = 0; i < dims.size(); ++i) {
    const auto [first, length] = ranges[i].along(dims[i]);
    offset += first * strides[i];
    strides[i] *= length > 1 ? ranges[i].step : 1;
    dims[i] = length;
  }
  return x.moved([&](const Tensor& tensor) { return strided_copy(tensor, dims, strides, offset); });
}

void infer_slice(ShapeContext& c) {
  Shape shape(c.rank(0), Dim::unknown());
  c.set_type(c.dtype(0), shape);  // which stands if the axes are not known
  std::ranges::transform(bounds_of(c), c.shape(0), shape.begin(),
                         [](const Bounds& b, const Dim& size) { return length_of(b.start, b.end, b.step, size); });
  c.set_type(c.dtype(0), shape);
}

void evaluate_slice(EvalContext& c) {
  std::vector<Range> ranges;
  for (const auto& [start, end, step] : bounds_of(c)) ranges.push_back({start.value(), end.value(), step});
  c.set_output(slice(c.input(0), ranges));
}

// Without a list of sizes, the parts are equal but for a shorter last one.
void infer_split(ShapeContext& c) {
  const int64_t axis = axis_in(c.integer("axis", 0), c.rank(0));
  const Dim& whole = c.shape(0)[axis];
  const auto count = static_cast<int64_t>(c.output_count());
  if (c.integer("num_outputs", count) != count) invalid_model("num_outputs is not its number of outputs, {}", count);

  Shape sizes = c.moved_sizes("split", 1, 13).value_or(Shape{});
  if (sizes.empty()) {
    sizes.assign(count, (whole + count - 1) / count);
    sizes.back() = whole - sizes[0] * (count - 1);
  }
  if (std::ssize(sizes) != count || conflict(std::ranges::fold_left(sizes, Dim(), std::plus{}), whole)) {
    invalid_model("it cannot split a size of {} into {} outputs as {}", whole.to_text(), count, to_text(sizes));
  }
  Shape shape = c.shape(0);
  for (int64_t i = 0; i < count; ++i) {
    shape[axis] = sizes[i];
    c.set_type(c.dtype(0), shape, i);
  }
}

void evaluate_split(EvalContext& c) {
  const int64_t axis = axis_in(c.integer("axis", 0), c.rank(0));
  std::vector<Range> ranges(c.rank(0));
  int64_t start = 0;
  for (size_t i = 0; i < c.output_count(); ++i) {
    ranges[axis] = {.start = start, .end = start + c.output_dims(i)[axis]};
    start = ranges[axis].end;
    c.set_output(slice(c.input(0), ranges), i);
  }
}

const Register kSliceOps{Kind::kMove,
                         {
                             {.name = "Slice", .infer = infer_slice, .evaluate = evaluate_slice},
                             {.name = "Split", .since = 2, .infer = infer_split, .evaluate = evaluate_split},
                         }};

}  // namespace
}  // namespace assay::ops
