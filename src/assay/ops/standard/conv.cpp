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

void require_bias_for(const ShapeContext& c, const Dim& filters) {
  if (!c.has_input(2)) return;
  c.require_rank(2, 1, 1);
  unify(c.shape(2)[0], filters, "the numbers of biases and of filters");
}

void infer_conv(ShapeContext& c) {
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
    const int64_t plane = block.batch * channels + block.row / patches.taps();
    patches.read(plane, block.row % patches.taps(), block.rows, block.col, block.cols, out);
  };
}

// For each group of each image, the filters times the patches: [images, filters, places].
Estimate convolve(EvalContext& c, const Estimate& weights, const Estimate& bias, const kernels::Window& window) {
  const Estimate& image = c.input(0);
  c.require_float(0);
  const Dims batch{image.dims()[0], c.integer("group", 1)};
  const int64_t channels = weights.dims()[1];
  const int64_t filters = weights.dims()[0] / batch[1];
  const int64_t places = count_of(window.output);
  const int64_t depth = channels * count_of(window.kernel);
  const Dims dims{batch[0], weights.dims()[0], places};
  if (count_of(dims) == 0) return Estimate(Tensor::zeros(DType::kFloat64, dims));

  const auto matrices = [&](const Estimate& source, const Dims& batch_strides, int64_t row_stride, int64_t col_stride) {
    return operand_of(source, [&](const Tensor& t) {
      return kernels::matrix_reader(t, offsets_of(batch, batch_strides), row_stride, col_stride);
    });
  };
  kernels::Product product{.batches = count_of(batch),
                           .rows = filters,
                           .cols = places,
                           .depth = depth,
                           .a = matrices(weights, {0, filters * depth}, depth, 1),
                           .places = count_of(window.kernel)};
  // A pointwise convolution's input is its matrix of patches already.
  if (count_of(window.kernel) == 1 && count_of(window.strides) == 1 && window.output == window.input) {
    product.b = matrices(image, {batch[1] * channels * places, channels * places}, places, 1);
  } else {
    product.b = operand_of(image, [&](const Tensor& x) { return patch_reader(x, window, channels); });
  }
  if (bias) product.addend = matrices(bias, {0, filters}, 1, 0);
  Estimate result = dot(product, dims, c.rounding());
  // An engine that keeps channels last adds all of them for one place of the kernel, and then for the next. With a
  // filter that takes differences, the running sum is then far larger.
  if (result.second_look && product.places > 1) {
    result.second_look = [product, rounding = c.rounding()](int64_t index) {
      const std::vector<double> terms = terms_of(product, index);
      std::vector<double> reordered = terms;
      for (int64_t step = 0; step < product.depth; ++step) reordered[step] = terms[product.channels_last(step)];
      return std::max(second_look_at_sum(terms, rounding), second_look_at_sum(reordered, rounding));
    };
  }
  return result;
}

void evaluate_conv(EvalContext& c) {
  c.set_output(convolve(c, c.input(1), c.has_input(2) ? c.input(2) : Estimate(), window_of(c, kernel_of(c))));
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

// Each phase of each filter is a plain filter over the input. Their results are then woven together.
void evaluate_transposed(EvalContext& c) {
  const Phases phases = phases_of(c, kernel_of(c));
  const int64_t groups = c.integer("group", 1);
  const Dims& w = c.dims(1);
  const int64_t channels = w[0] / groups;
  const int64_t taps = count_of(phases.window.kernel);
  const Estimate weights =
      c.input(1).reshaped({groups, channels, w[1], count_of(w, 2, c.rank(1))}).moved([&](const Tensor& t) {
        const Tensor by_phase = take_along(t, 3, phases.taps, Tensor::zeros(t.dtype(), {}));
        return transpose(by_phase.reshaped({groups, channels, w[1], phases.count, taps}), Dims{0, 2, 3, 1, 4});
      });
  const int64_t filters = groups * w[1];
  const auto for_each_phase = [&](const Tensor& t) {
    return broadcast_to(t.reshaped({filters, 1}), {filters, phases.count});
  };
  const Estimate apart = convolve(c, weights.reshaped({filters * phases.count, channels, taps}),
                                  c.has_input(2) ? c.input(2).moved(for_each_phase) : Estimate(), phases.window);

  const int64_t plane_size = phases.count * count_of(phases.window.output);
  Estimate result = apart.reshaped({c.dims(0)[0], filters, plane_size}).moved([&](const Tensor& t) {
    return take_along(t, 2, phases.places);
  });
  if (apart.second_look) {
    result.second_look = [look = apart.second_look, places = phases.places, plane_size](int64_t i) {
      return look(i / std::ssize(places) * plane_size + places[i % std::ssize(places)]);
    };
  }
  c.set_output(std::move(result));
}

const Register kConvOps{Kind::kCompute,
                        {
                            {.name = "Conv", .infer = infer_conv, .evaluate = evaluate_conv},
                            {.name = "ConvTranspose", .infer = infer_transposed, .evaluate = evaluate_transposed},
                        }};

}  // namespace
}  // namespace assay::ops
