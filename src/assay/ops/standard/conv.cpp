#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/ops/window.h"
#include "assay/tensor/rearrange.h"

namespace assay::ops {
namespace {

Dims kernel_of(ShapeContext& c) {
  const std::optional<Dims> of_weights = dims_of(part_of(c.shape(1), 2, c.rank(1)));
  if (!c.has("kernel_shape") && !of_weights) throw NotKnown();
  Dims kernel = c.integers("kernel_shape", of_weights);
  if (of_weights && kernel != *of_weights) {
    invalid_model("kernel_shape is {}, but the weights are {}", to_text(kernel), to_text(c.shape(1)));
  }
  return kernel;
}

void require_groups(const Dim& channels, int64_t groups) {
  if (groups < 1 || conflict(channels / groups * groups, channels)) {
    invalid_model("{} channels do not divide into {} groups", channels.to_text(), groups);
  }
}

void require_bias_for(const ShapeContext& c, const Dim& filters) {
  if (!c.has_input(2)) return;
  c.require_rank(2, 1, 1);
  unify(c.shape(2)[0], filters, "the numbers of biases and of filters");
}

void infer(ShapeContext& c) {
  c.require_rank(0, 3);
  c.require_rank(1, c.rank(0), c.rank(0));
  const int64_t groups = c.integer("group", 1);
  const Dim& filters = c.shape(1)[0];
  require_groups(filters, groups);
  unify(c.shape(0)[1], c.shape(1)[1] * groups, "the channels of the input and of the weights");
  require_bias_for(c, filters);
  const Shape shape = windowed_shape(c, filters, kernel_of(c));
  c.set_type(c.common_dtype(), shape);
  c.set_cost(2 * product(shape) * product(part_of(c.shape(1), 1, c.rank(1))));
}

// The matrix of one group of one image: a row for each channel and tap, and a column for each place.
kernels::BlockReader patch_reader(const Tensor& x, const kernels::Window& window, int64_t channels) {
  return [patches = kernels::Patches(x, window, 0), channels](const kernels::Block& block, double* out) {
    for (int64_t row = block.row; row < block.row + block.rows; ++row, out += block.cols) {
      patches.read(block.batch * channels + row / patches.taps(), row % patches.taps(), block.col,
                   std::span(out, block.cols));
    }
  };
}

// For each group of each image, the filters times the patches. The bias is the node's own.
void convolve(EvalContext& c, const Estimate& image, const Estimate& weights, const kernels::Window& window) {
  c.require_float(0);
  const Dims batch{image.dims()[0], c.integer("group", 1)};
  const int64_t channels = weights.dims()[1];
  const int64_t filters = weights.dims()[0] / batch[1];
  const int64_t places = count_of(window.output);
  const int64_t depth = channels * count_of(window.kernel);
  if (count_of(c.output_dims()) == 0) {
    c.set_output(Tensor::zeros(c.output_dtype(), c.output_dims()));
    return;
  }

  const auto matrices = [&](const Estimate& source, const Dims& batch_strides, int64_t row_stride, int64_t col_stride) {
    return operand_of(source, [&](const Tensor& t) {
      return kernels::matrix_reader(t, offsets_of(batch, batch_strides), row_stride, col_stride);
    });
  };
  kernels::Product product{.batches = count_of(batch),
                           .rows = filters,
                           .cols = places,
                           .depth = depth,
                           .a = matrices(weights, {0, filters * depth}, depth, 1)};
  // A pointwise convolution's input is its matrix of patches already.
  if (count_of(window.kernel) * count_of(window.strides) == 1 && window.output == window.input) {
    product.b = matrices(image, {batch[1] * channels * places, channels * places}, places, 1);
  } else {
    product.b = operand_of(image, [&](const Tensor& x) { return patch_reader(x, window, channels); });
  }
  if (c.has_input(2)) product.addend = matrices(c.input(2), {0, filters}, 1, 0);
  c.set_output(dot(c, std::move(product)));
}

void infer_transposed(ShapeContext& c) {
  c.require_rank(0, 3);
  c.require_rank(1, c.rank(0), c.rank(0));
  const int64_t groups = c.integer("group", 1);
  const Dim channels = unify(c.shape(0)[1], c.shape(1)[0], "the channels of the input and of the weights");
  require_groups(channels, groups);
  require_bias_for(c, c.shape(1)[1] * groups);
  c.set_type(c.common_dtype(), transposed_shape(c, c.shape(1)[1] * groups, kernel_of(c)));
  c.set_cost(2 * product(c.shape(0)) * product(part_of(c.shape(1), 1, c.rank(1))));
}

// It is a plain convolution, with each filter mirrored, of the input spread out by the strides.
void evaluate_transposed(EvalContext& c) {
  const Spreading spreading = spreading_of(c, kernel_of(c));
  const Estimate spread = c.input(0).moved([&](Tensor x) {
    for (size_t i = 0; i < spreading.sources.size(); ++i)
      x = take_along(x, i + 2, spreading.sources[i], Tensor::zeros(x.dtype(), {}));
    return x;
  });

  const int64_t groups = c.integer("group", 1);
  const Dims& w = c.dims(1);
  const int64_t channels = w[0] / groups;
  const int64_t taps = count_of(spreading.window.kernel);
  const Estimate mirrored = c.input(1).moved([&](const Tensor& t) {
    const Dims strides{channels * w[1] * taps, taps, w[1] * taps, -1};
    return strided_copy(t, {groups, w[1], channels, taps}, strides, taps - 1);
  });
  convolve(c, spread, mirrored.reshaped({groups * w[1], channels, taps}), spreading.window);
}

const Register kOps{
    Kind::kCompute,
    {
        {.name = "Conv",
         .infer = infer,
         .evaluate = [](EvalContext& c) { convolve(c, c.input(0), c.input(1), window_of(c, kernel_of(c))); }},
        {.name = "ConvTranspose", .infer = infer_transposed, .evaluate = evaluate_transposed},
    }};

}  // namespace
}  // namespace assay::ops
