#include <algorithm>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/rearrange.h"

// Operators that reorder, repeat or join whole tensors.
namespace assay::ops {
namespace {

Dims permutation_of(ShapeContext& c) {
  const Dims identity = indices_below(c.rank(0));
  Dims permutation = c.integers("perm", Dims(identity.rbegin(), identity.rend()));
  if (!std::ranges::is_permutation(permutation, identity)) {
    invalid_model("perm {} does not reorder the axes of {}", to_text(permutation), to_text(c.shape(0)));
  }
  return permutation;
}

void infer_transpose(ShapeContext& c) {
  Shape shape;
  for (const int64_t axis : permutation_of(c)) shape.push_back(c.shape(0)[axis]);
  c.set_type(c.dtype(0), shape);
}

void evaluate_expand(EvalContext& c) {
  c.set_output(c.input(0).moved([&](const Tensor& x) { return broadcast_to(x, c.output_dims()); }));
}

void infer_tile(ShapeContext& c) {
  Shape shape = c.input_sizes(1);
  if (std::ssize(shape) != c.rank(0))
    invalid_model("{} does not repeat each axis of {}", to_text(shape), to_text(c.shape(0)));
  std::ranges::transform(shape, c.shape(0), shape.begin(), std::multiplies{});
  c.set_type(c.dtype(0), shape);
}

// Each axis becomes two: the repeats, which do not advance, and the axis itself.
void evaluate_tile(EvalContext& c) {
  const Dims repeats = c.input_integers(1);
  const Dims source_strides = strides_of(c.dims(0));
  Dims dims;
  Dims strides;
  for (size_t i = 0; i < repeats.size(); ++i) {
    dims.insert(dims.end(), {repeats[i], c.dims(0)[i]});
    strides.insert(strides.end(), {0, source_strides[i]});
  }
  std::ignore = count_of(dims);  // The output's shape does not bound the repeats of an empty axis.
  c.set_output(c.input(0).moved([&](const Tensor& x) { return strided_copy(x, dims, strides); }));
}

void infer_concat(ShapeContext& c) {
  const int64_t axis = axis_in(c.integer("axis"), c.rank(0));
  Shape shape = c.shape(0);
  for (size_t input = 1; input < c.input_count(); ++input) {
    c.require_rank(input, c.rank(0), c.rank(0));
    for (int64_t i = 0; i < c.rank(0); ++i) {
      const Dim& dim = c.shape(input)[i];
      shape[i] = i == axis ? shape[i] + dim : unify(shape[i], dim, "the inputs' sizes along the other axes");
    }
  }
  c.set_type(c.common_dtype(), shape);
}

void evaluate_concat(EvalContext& c) {
  const int64_t axis = axis_in(c.integer("axis"), c.rank(0));
  c.set_output(move_together(c.inputs(), [&](std::span<const Tensor> parts) { return concatenate(parts, axis); }));
}

int64_t block_size_of(ShapeContext& c) {
  c.require_rank(0, 4, 4);
  const int64_t block = c.integer("blocksize");
  if (block < 1) invalid_model("blocksize cannot be {}", block);
  return block;
}

Dim divided(const Dim& size, const Dim& by) {
  if (conflict(size / by * by, size)) invalid_model("a size of {} does not divide by {}", size.to_text(), by.to_text());
  return size / by;
}

void infer_depth_to_space(ShapeContext& c) {
  const Dim block = block_size_of(c);
  const Shape& x = c.shape(0);
  c.set_type(c.dtype(0), {x[0], divided(x[1], block * block), x[2] * block, x[3] * block});
}

void evaluate_depth_to_space(EvalContext& c) {
  const int64_t block = block_size_of(c);
  const Dims& x = c.dims(0);
  const int64_t channels = c.output_dims()[1];
  const bool blocks_first = c.choice("mode", {"DCR", "CRD"}) == "DCR";
  c.set_output(blocks_first
                   ? c.input(0).reshaped({x[0], block, block, channels, x[2], x[3]}).transposed({0, 3, 4, 1, 5, 2})
                   : c.input(0).reshaped({x[0], channels, block, block, x[2], x[3]}).transposed({0, 1, 4, 2, 5, 3}));
}

void infer_space_to_depth(ShapeContext& c) {
  const Dim block = block_size_of(c);
  const Shape& x = c.shape(0);
  c.set_type(c.dtype(0), {x[0], x[1] * block * block, divided(x[2], block), divided(x[3], block)});
}

void evaluate_space_to_depth(EvalContext& c) {
  const int64_t block = block_size_of(c);
  const Dims& x = c.dims(0);
  const bool blocks_first = c.opset() < 28 || c.choice("mode", {"DCR", "CRD"}) == "DCR";
  c.set_output(c.input(0)
                   .reshaped({x[0], x[1], x[2] / block, block, x[3] / block, block})
                   .transposed(blocks_first ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4}));
}

const Register kLayoutOps{
    Kind::kMove,
    {
        {.name = "DepthToSpace", .infer = infer_depth_to_space, .evaluate = evaluate_depth_to_space},
        {.name = "SpaceToDepth", .infer = infer_space_to_depth, .evaluate = evaluate_space_to_depth},
        {.name = "Transpose",
         .infer = infer_transpose,
         .evaluate = [](EvalContext& c) { c.set_output(c.input(0).transposed(permutation_of(c))); }},
        {.name = "Expand",
         .since = 8,
         .infer = [](ShapeContext& c) { c.set_type(c.dtype(0), broadcast(c.shape(0), c.input_sizes(1))); },
         .evaluate = evaluate_expand},
        {.name = "Tile", .since = 6, .infer = infer_tile, .evaluate = evaluate_tile},
        {.name = "Concat", .since = 4, .infer = infer_concat, .evaluate = evaluate_concat},
    }};

}  // namespace
}  // namespace assay::ops
