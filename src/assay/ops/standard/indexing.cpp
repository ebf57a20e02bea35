#include <algorithm>
#include <array>
#include <utility>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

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
  Dims picks = c.input_integers(1);
  for (int64_t& pick : picks) pick = index_in(pick, c.dims(0)[axis]);
  c.set_output(c.input(0).moved([&](const Tensor& x) { return take_along(x, axis, picks); }));
}

void infer_elements(ShapeContext& c) {
  axis_of(c);
  c.require_rank(1, c.rank(0), c.rank(0));
  c.set_type(c.dtype(0), c.shape(1));
}

// The element of the data that each index addresses.
std::vector<int64_t> addressed_elements(EvalContext& c) {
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
  return picks;
}

// After the batch axes, each row of the indices addresses the next axes of the data.
Shape addressed_shape(ShapeContext& c) {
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
  return shape;
}

// Calls use(blocks of the data that the rows address, their length).
void with_addressed_blocks(EvalContext& c, void (*use)(EvalContext&, const std::vector<int64_t>&, int64_t)) {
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
  use(c, picks, count_of(c.dims(0), batch_axes + addressed, c.rank(0)));
}

void infer_scatter(ShapeContext& c, const Shape& addressed) {
  if (c.dtype(2) != c.dtype(0) || !may_be_equal(c.shape(2), addressed)) {
    invalid_model("the updates are {}{}, where the indices address {}{}", c.dtype(2), to_text(c.shape(2)), c.dtype(0),
                  to_text(addressed));
  }
  like_first_input(c);
}

// Replaces the addressed blocks of the data with the updates.
void scatter(EvalContext& c, const std::vector<int64_t>& targets, int64_t block) {
  if (c.string("reduction", "none") != "none") unsupported("the reference does not scatter with a reduction");
  const int64_t blocks = block > 0 ? count_of(c.dims(0)) / block : 0;
  std::vector<int64_t> picks = indices_below(blocks);
  for (int64_t i = 0; i < std::ssize(targets) && block > 0; ++i) {
    if (std::exchange(picks[targets[i]], blocks + i) >= blocks) {
      unsupported("it writes one place twice, for which ONNX gives no result");
    }
  }
  c.set_output(move_together(std::array{c.input(0), c.input(2)}, [&](std::span<const Tensor> parts) {
    const std::array flat{parts[0].reshaped({parts[0].size()}), parts[1].reshaped({parts[1].size()})};
    return take_blocks(concatenate(flat, 0), picks, block, c.dims(0));
  }));
}

Op scatter_elements(std::string_view name, int64_t since) {
  return {.name = name,
          .since = since,
          .infer =
              [](ShapeContext& c) {
                infer_elements(c);
                infer_scatter(c, c.shape(1));
              },
          .evaluate = [](EvalContext& c) { scatter(c, addressed_elements(c), 1); }};
}

const Register kOps{
    {.name = "Gather", .infer = infer_gather, .evaluate = evaluate_gather},
    {.name = "GatherElements",
     .since = 11,
     .infer = infer_elements,
     .evaluate = [](EvalContext& c) { take(c, addressed_elements(c), 1); }},
    {.name = "GatherND",
     .since = 11,
     .infer = [](ShapeContext& c) { c.set_type(c.dtype(0), addressed_shape(c)); },
     .evaluate = [](EvalContext& c) { with_addressed_blocks(c, take); }},
    scatter_elements("Scatter", 9),
    scatter_elements("ScatterElements", 11),
    {.name = "ScatterND",
     .since = 11,
     .infer = [](ShapeContext& c) { infer_scatter(c, addressed_shape(c)); },
     .evaluate = [](EvalContext& c) { with_addressed_blocks(c, scatter); }},
};

}  // namespace
}  // namespace assay::ops
