
#include "assay/kernels/whole.h"
#include "assay/ops/mapping.h"
#include "assay/ops/outcomes.h"
#include "assay/ops/shapes.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

// Operators that go between masks and positions.
namespace assay::ops {
namespace {

// Where the values are not zero.
Dims positions_in(const Estimate& mask) {
  const auto is_set = [](std::span<const Approx> x) { return decide(sign, x[0]); };
  const Estimate decided = map_elements({&mask, 1}, DType::kBool, mask.dims(), {}, is_set);
  if (decided.variance && kernels::mean_of(decided.variance) > 0) near_tie();
  const Dims set = integers_of(decided.values);
  Dims positions = indices_below(std::ssize(set));
  std::erase_if(positions, [&](int64_t i) { return set[i] == 0; });
  return positions;
}

void evaluate_nonzero(EvalContext& c) {
  const Dims found = positions_in(c.input(0));
  Tensor result = Tensor::uninitialized(DType::kInt64, {c.rank(0), std::ssize(found)});
  const Dims strides = strides_of(c.dims(0));
  auto* out = result.mutable_data<int64_t>();
  for (int64_t axis = 0; axis < c.rank(0); ++axis) {
    for (const int64_t at : found) *out++ = at / strides[axis] % c.dims(0)[axis];
  }
  if (c.rank(0) > 0) {
    c.set_output(std::move(result));
    return;
  }
  // NumPy, which ONNX points to, has taken a scalar both as having no axis and as having one.
  set_one_of(c, {Estimate(result), Estimate(Tensor::zeros(DType::kInt64, {1, std::ssize(found)}))});
}

// Without an axis, the input is flattened first.
void infer_compress(ShapeContext& c) {
  c.require_rank(1, 1, 1);
  Shape shape = c.has("axis") ? c.shape(0) : Shape(1);
  shape[axis_in(c.integer("axis", 0), std::ssize(shape))] = Dim::unknown();
  c.set_type(c.dtype(0), shape);
}

void evaluate_compress(EvalContext& c) {
  const Estimate x = c.has("axis") ? c.input(0) : c.input(0).reshaped({count_of(c.dims(0))});
  const int64_t axis = axis_in(c.integer("axis", 0), x.values.rank());
  Dims picks = positions_in(c.input(1));
  std::erase_if(picks, [&](int64_t pick) { return pick >= x.dims()[axis]; });
  c.set_output(x.moved([&](const Tensor& tensor) { return take_along(tensor, axis, picks); }));
}

int64_t hot_axis_of(ShapeContext& c) { return axis_in(c.integer("axis", -1), c.rank(0) + 1); }

void infer_one_hot(ShapeContext& c) {
  unify(product(c.shape(2)), 2, "the number of its values and 2");
  Shape shape = c.shape(0);
  shape.insert(shape.begin() + hot_axis_of(c), c.knows_elements(1) ? Dim(c.input_integer(1)) : Dim::unknown());
  c.set_type(c.dtype(2), shape);
}

// An index outside the depth sets nothing.
void evaluate_one_hot(EvalContext& c) {
  if (c.input(0).variance) near_tie();
  const Dims dims = c.output_dims();
  const int64_t depth = dims[hot_axis_of(c)];
  const int64_t inner = count_of(dims, hot_axis_of(c) + 1, std::ssize(dims));
  const Dims indices = integers_of(c.input(0).values);
  require_memory_for(byte_size(DType::kInt64, count_of(dims)));
  Dims picks(count_of(dims));
  for (int64_t i = 0; i < std::ssize(indices); ++i) {
    if (indices[i] >= -depth && indices[i] < depth)
      picks[(i / inner * depth + index_in(indices[i], depth)) * inner + i % inner] = 1;
  }
  c.set_output(c.input(2).moved([&](const Tensor& values) { return take_blocks(values, picks, 1, dims); }));
}

const Register kMaskingOps{
    Kind::kCompute,
    {
        {.name = "NonZero",
         .since = 9,
         .infer = [](ShapeContext& c) { c.set_type(DType::kInt64, {c.rank(0), Dim::unknown()}); },
         .evaluate = evaluate_nonzero},
        {.name = "Compress", .since = 9, .infer = infer_compress, .evaluate = evaluate_compress},
        {.name = "OneHot", .since = 9, .infer = infer_one_hot, .evaluate = evaluate_one_hot},
    }};

}  // namespace
}  // namespace assay::ops
