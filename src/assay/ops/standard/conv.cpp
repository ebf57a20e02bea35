#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/ops/sums.h"
#include "assay/ops/window.h"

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

void infer(ShapeContext& c) {
  c.require_rank(0, 3);
  c.require_rank(1, c.rank(0), c.rank(0));
  const int64_t groups = c.integer("group", 1);
  const Dim& filters = c.shape(1)[0];
  if (groups < 1 || conflict(filters / groups * groups, filters)) {
    invalid_model("{} filters do not divide into {} groups", filters.to_text(), groups);
  }
  unify(c.shape(0)[1], c.shape(1)[1] * groups, "the channels of the input and of the weights");
  if (c.has_input(2)) {
    c.require_rank(2, 1, 1);
    unify(c.shape(2)[0], filters, "the numbers of biases and of filters");
  }
  c.set_type(c.common_dtype(), windowed_shape(c, filters, kernel_of(c)));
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

// For each group of each image, the filters times the patches.
void evaluate(EvalContext& c) {
  c.require_float(0);
  const kernels::Window window = window_of(c, kernel_of(c));
  const Dims batch{c.dims(0)[0], c.integer("group", 1)};
  const int64_t channels = c.dims(1)[1];
  const int64_t filters = c.dims(1)[0] / batch[1];
  const int64_t places = count_of(window.output);
  const int64_t depth = channels * count_of(window.kernel);
  if (count_of(c.output_dims()) == 0) {
    c.set_output(Tensor::zeros(c.output_dtype(), c.output_dims()));
    return;
  }

  const auto matrices = [&](size_t input, const Dims& batch_strides, int64_t row_stride, int64_t col_stride) {
    return operand_of(c.input(input), [&](const Tensor& t) {
      return kernels::matrix_reader(t, offsets_of(batch, batch_strides), row_stride, col_stride);
    });
  };
  kernels::Product product{.batches = count_of(batch),
                           .rows = filters,
                           .cols = places,
                           .depth = depth,
                           .a = matrices(1, {0, filters * depth}, depth, 1)};
  // A pointwise convolution's input is its matrix of patches already.
  if (count_of(window.kernel) * count_of(window.strides) == 1 && window.output == window.input) {
    product.b = matrices(0, {batch[1] * channels * places, channels * places}, places, 1);
  } else {
    product.b = operand_of(c.input(0), [&](const Tensor& x) { return patch_reader(x, window, channels); });
  }
  if (c.has_input(2)) product.addend = matrices(2, {0, filters}, 1, 0);
  c.set_output(dot(c, std::move(product)));
}

const Register kOps{{.name = "Conv", .since = 1, .infer = infer, .evaluate = evaluate}};

}  // namespace
}  // namespace assay::ops
