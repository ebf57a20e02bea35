#include <utility>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

// An index in [-size, size), counted from the front.
int64_t index_in(int64_t index, int64_t size) {
  if (index < -size || index >= size) invalid_model("the index {} is outside an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

void take(EvalContext& c, const std::vector<int64_t>& picks, int64_t block) {
  c.set_output(c.input(0).moved([&](const Tensor& x) { return take_blocks(x, picks, block, c.output_dims()); }));
}

int64_t axis_of(ShapeContext& c) { return axis_in(c.integer("axis", 0), c.rank(0)); }

void infer_gather(ShapeContext& c) {
  const int64_t axis = axis_of(c);
  Shape shape = part_of(c.shape(0), 0, axis);
  shape.append_range(c.shape(1));
  shape.append_range(part_of(c.shape(0), axis + 1, c.rank(0)));
  c.set_type(c.dtype(0), shape);
}

void evaluate_gather(EvalContext& c) {
  const int64_t axis = axis_of(c);
  const Dims& dims = c.dims(0);
  const Dims indices = c.input_integers(1);
  const int64_t block = count_of(dims, axis + 1, c.rank(0));
  const int64_t rows = block > 0 && !indices.empty() ? count_of(dims, 0, axis) : 0;
  require_memory_for(byte_size(DType::kInt64, rows * std::ssize(indices)));
  std::vector<int64_t> picks;
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t index : indices) picks.push_back(row * dims[axis] + index_in(index, dims[axis]));
  }
  take(c, picks, block);
}

void infer_elements(ShapeContext& c) {
  axis_of(c);
  c.require_rank(1, c.rank(0), c.rank(0));
  c.set_type(c.dtype(0), c.shape(1));
}

void evaluate_elements(EvalContext& c) {
  const int64_t axis = axis_of(c);
  for (int64_t i = 0; i < c.rank(0); ++i) {
    if (i != axis && c.dims(1)[i] > c.dims(0)[i]) {
      invalid_model("the indices {} are larger than the data {}", to_text(c.dims(1)), to_text(c.dims(0)));
    }
  }
  Dims strides = strides_of(c.dims(0));
  const int64_t step = std::exchange(strides[axis], 0);
  std::vector<int64_t> picks = offsets_of(c.dims(1), strides);
  const Dims indices = c.input_integers(1);
  for (size_t i = 0; i < picks.size(); ++i) picks[i] += index_in(indices[i], c.dims(0)[axis]) * step;
  take(c, picks, 1);
}

// After the batch axes, each row of the indices addresses the next axes of the data.
void infer_nd(ShapeContext& c) {
  c.require_rank(1, 1);
  const int64_t batch_axes = c.integer("batch_dims", 0);
  const Dim& addressed = c.shape(1).back();
  if (!addressed.is_number()) throw NotKnown();
  if (batch_axes < 0 || batch_axes >= c.rank(1) || addressed.value() < 1 ||
      batch_axes + addressed.value() > c.rank(0)) {
    invalid_model("the indices {} do not address the data {}", to_text(c.shape(1)), to_text(c.shape(0)));
  }
  for (int64_t i = 0; i < batch_axes; ++i) unify(c.shape(0)[i], c.shape(1)[i], "the batch sizes");
  Shape shape = part_of(c.shape(1), 0, c.rank(1) - 1);
  shape.append_range(part_of(c.shape(0), batch_axes + addressed.value(), c.rank(0)));
  c.set_type(c.dtype(0), shape);
}

void evaluate_nd(EvalContext& c) {
  const int64_t batch_axes = c.integer("batch_dims", 0);
  const int64_t addressed = c.dims(1).back();
  const int64_t rows_per_batch = count_of(c.dims(1), batch_axes, c.rank(1) - 1);
  const Dims indices = c.input_integers(1);
  std::vector<int64_t> picks(indices.size() / addressed);
  for (int64_t row = 0; row < std::ssize(picks); ++row) {
    picks[row] = row / rows_per_batch;
    for (int64_t i = 0; i < addressed; ++i) {
      const int64_t size = c.dims(0)[batch_axes + i];
      picks[row] = picks[row] * size + index_in(indices[row * addressed + i], size);
    }
  }
  take(c, picks, count_of(c.dims(0), batch_axes + addressed, c.rank(0)));
}

const Register kOps{
    {.name = "Gather", .infer = infer_gather, .evaluate = evaluate_gather},
    {.name = "GatherElements", .since = 11, .infer = infer_elements, .evaluate = evaluate_elements},
    {.name = "GatherND", .since = 11, .infer = infer_nd, .evaluate = evaluate_nd},
};

}  // namespace
}  // namespace assay::ops
