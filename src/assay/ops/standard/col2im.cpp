
#include "assay/kernels/patches.h"
#include "assay/ops/op.h"
#include "assay/ops/scatter.h"
#include "assay/ops/shapes.h"
#include "assay/ops/window.h"
#include "assay/tensor/elements.h"

// Col2Im adds each column back to the place in the image that a sliding window took it from.
namespace assay::ops {
namespace {

void infer_col2im(ShapeContext& c) {
  c.require_rank(0, 3, 3);
  const int64_t taps = count_of(c.input_integers(2));
  if (taps == 0 || conflict(c.shape(0)[1] / taps * taps, c.shape(0)[1])) {
    invalid_model("{} rows do not divide into blocks of {}", c.shape(0)[1].to_text(), taps);
  }
  Shape shape{c.shape(0)[0], c.shape(0)[1] / taps};
  shape.append_range(c.input_sizes(1));
  c.set_type(c.dtype(0), shape);
}

void evaluate_col2im(EvalContext& c) {
  const Dims dims = c.output_dims();
  const kernels::Window window = window_over(c, dims, c.input_integers(2));
  const int64_t places = count_of(window.output);
  unify(c.dims(0)[2], places, "the numbers of columns and of the window's places");

  const int64_t plane_size = count_of(window.input);
  const Estimate zeros(Tensor::zeros(c.dtype(0), dims));
  const kernels::Patches where(tensor_of(DType::kInt64, window.input, indices_below(plane_size)), window, -1);
  Dims targets;
  for (int64_t row = 0; places > 0 && row < count_of(c.dims(0), 0, 2); ++row) {
    const kernels::Vec under_tap = where.read(0, row % where.taps(), 0, places);
    for (const double at : under_tap.values()) {
      targets.push_back(at < 0 ? -1 : row / where.taps() * plane_size + static_cast<int64_t>(at));
    }
  }
  c.set_output(scatter_reduce(zeros, c.input(0), targets, 1, "add", c.rounding()));
}

const Register kCol2imOps{Kind::kCompute,
                          {{.name = "Col2Im", .since = 18, .infer = infer_col2im, .evaluate = evaluate_col2im}}};

}  // namespace
}  // namespace assay::ops
