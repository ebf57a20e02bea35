#include <algorithm>
#include <cmath>

#include "assay/ops/mapping.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

// Without an axis, the input is flattened first.
void infer_unique(ShapeContext& c) {
  Shape shape = c.has("axis") ? c.shape(0) : Shape{product(c.shape(0))};
  Dim& size = shape[axis_in(c.integer("axis", 0), std::ssize(shape))];
  c.set_type(DType::kInt64, {size}, 2);
  size = Dim::unknown();
  c.set_type(c.dtype(0), shape);
  c.set_type(DType::kInt64, {size}, 1);
  c.set_type(DType::kInt64, {size}, 3);
}

bool is_element_less(const Tensor& x, int64_t a, int64_t b) {
  if (x.dtype() == DType::kString) return x.string_at(a) < x.string_at(b);
  return is_float(x.dtype()) ? number_at(x, a) < number_at(x, b)
                             : is_less(x.dtype(), integer_at(x, a), integer_at(x, b));
}

// For each row, the first one that equals it. Also lists those first ones, in ascending order of their elements.
Dims first_equals(const Tensor& rows, Dims& ascending) {
  const int64_t length = count_of(rows.dims(), 1, rows.rank());
  const auto is_row_less = [&](int64_t a, int64_t b) {
    for (int64_t i = 0; i < length; ++i) {
      if (is_element_less(rows, a * length + i, b * length + i)) return true;
      if (is_element_less(rows, b * length + i, a * length + i)) return false;
    }
    return false;
  };
  require_memory_for(byte_size(DType::kComplex128, rows.dims()[0]));
  Dims order = indices_below(rows.dims()[0]);
  std::ranges::stable_sort(order, is_row_less);
  Dims firsts(order.size());
  for (const int64_t row : order) {
    if (ascending.empty() || is_row_less(ascending.back(), row)) ascending.push_back(row);
    firsts[row] = ascending.back();
  }
  return firsts;
}

void evaluate_unique(EvalContext& c) {
  const Estimate x = c.has("axis") ? c.input(0) : c.input(0).reshaped({count_of(c.dims(0))});
  if (x.variance) near_tie();
  if (is_float(x.dtype) && std::isnan(max_of(Vec::read(x.values, 0, x.values.size())))) {
    unsupported("it orders a NaN, for which ONNX gives no result");
  }
  const int64_t axis = axis_in(c.integer("axis", 0), x.values.rank());
  Dims to_front = indices_below(x.values.rank());
  std::rotate(to_front.begin(), to_front.begin() + axis, to_front.begin() + axis + 1);
  Dims kept;
  Dims inverse = first_equals(x.transposed(to_front).values, kept);
  if (!c.flag("sorted", true)) std::ranges::sort(kept);

  Dims place_of(inverse.size());
  for (int64_t i = 0; i < std::ssize(kept); ++i) place_of[kept[i]] = i;
  Dims counts(kept.size());
  for (int64_t& each : inverse) ++counts[each = place_of[each]];
  c.set_output(x.moved([&](const Tensor& t) { return take_along(t, axis, kept); }));
  size_t output = 0;
  for (const Dims* list : {&kept, &inverse, &counts})
    c.set_output(tensor_of(DType::kInt64, {std::ssize(*list)}, *list), ++output);
}

const Register kUniqueOps{Kind::kCompute,
                          {{.name = "Unique", .since = 11, .infer = infer_unique, .evaluate = evaluate_unique}}};

}  // namespace
}  // namespace assay::ops
