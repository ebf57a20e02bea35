#include <algorithm>
#include <cmath>

#include "assay/ops/op.h"
#include "assay/ops/shapes.h"
#include "assay/ops/stencil.h"
#include "assay/tensor/elements.h"

// Operators that pool regions of interest to a fixed size.
namespace assay::ops {
namespace {

// Along one axis of one bin. More is a broken region, which would take hours.
constexpr double kMostSamples = 1024;

// A region's extent along one axis, on the feature map, and how far an engine's coordinates in it may be off.
struct Extent {
  double start, end, slack;
};

class Regions {
 public:
  // Each row of input 1 ends in x1, y1, x2, y2.
  explicit Regions(EvalContext& c) : rois_(c.input(1)), scale_(c.number("spatial_scale", 1)), rounding_(c.rounding()) {}

  // Axis 0 is the height.
  [[nodiscard]] Extent extent(int64_t roi, int64_t axis) const {
    const int64_t first = (roi + 1) * rois_.dims()[1] - 3 - axis;
    const double start = number_at(rois_.values, first) * scale_;
    const double end = number_at(rois_.values, first + 2) * scale_;
    const double variance = rois_.variance_at(first) + rois_.variance_at(first + 2);
    const double slack =
        coordinate_slack(std::max(std::abs(start), std::abs(end)) + 1, variance * scale_ * scale_, rounding_);
    if (!std::isfinite(std::abs(start) + std::abs(end) + 2 * slack)) {
      unsupported("a region is not finite, for which ONNX gives no result");
    }
    return {start, end, slack};
  }

 private:
  const Estimate& rois_;
  double scale_;
  Rounding rounding_;
};

using Along = std::function<Stencil(const Extent&, int64_t axis, int64_t bin, double lean)>;

void pool_regions(EvalContext& c, const Dims& images, const Along& along, double weight_error, bool takes_largest) {
  const Regions regions(c);
  const Dims& x = c.dims(0);
  const Dims y = c.output_dims();
  for (const int64_t image : images) {
    if (image < 0 || image >= x[0]) invalid_model("a region lies in image {} of {}", image, x[0]);
  }
  const auto stencil = [&](int64_t roi, int64_t place, const std::vector<double>& lean) {
    return outer_product(along(regions.extent(roi, 0), 0, place / y[3], lean[0]),
                         along(regions.extent(roi, 1), 1, place % y[3], lean[1]), x[3]);
  };
  c.set_output(sample(c.input(0),
                      {.groups = y[0],
                       .channels = y[1],
                       .places = y[2] * y[3],
                       .plane_size = x[2] * x[3],
                       .axes = 2,
                       .first_plane = [&](int64_t roi) { return images[roi] * x[1]; },
                       .stencil = stencil,
                       .weight_error = weight_error,
                       .takes_largest = takes_largest},
                      c.rounding()));
}

void infer_regions(ShapeContext& c, int64_t columns, const Dims& bins) {
  c.require_float(0);
  c.require_rank(0, 4, 4);
  c.require_rank(1, 2, 2);
  unify(c.shape(1)[1], columns, "the length of a region's row and what the operator takes");
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1) invalid_model("it cannot pool to {}", to_text(bins));
  c.set_type(c.common_dtype(0, 2), {c.shape(1)[0], c.shape(0)[1], bins[0], bins[1]});
}

void infer_align(ShapeContext& c) {
  infer_regions(c, 4, {c.integer("output_height", 1), c.integer("output_width", 1)});
  unify(product(c.shape(2)), c.shape(1)[0], "the numbers of batch indices and of regions");
  // Where the number of samples follows the regions, two by two are counted.
  const Dim samples = c.integer("sampling_ratio", 0) > 0 ? c.integer("sampling_ratio") : 2;
  c.set_cost(8 * samples * samples * product(c.output_type().shape.value_or(Shape{})));
}

void evaluate_align(EvalContext& c) {
  const bool takes_largest = c.choice("mode", {"avg", "max"}) == "max";
  const bool is_centred = c.opset() >= 16 && c.choice("coordinate_transformation_mode",
                                                      {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto ratio = static_cast<double>(c.integer("sampling_ratio", 0));
  const Dims output = c.output_dims();
  const auto along = [&](const Extent& e, int64_t axis, int64_t bin, double lean) {
    const auto size = static_cast<double>(c.dims(0)[axis + 2]);
    const auto bins = static_cast<double>(output[axis + 2]);
    const double width = (is_centred ? e.end - e.start : std::max(e.end - e.start, 1.0)) / bins;
    // A whole number of samples stays as it is, since engines get that exactly.
    const double samples =
        ratio > 0 ? ratio : std::ceil(width + (width == std::floor(width) ? 0 : lean * e.slack / bins));
    if (samples > kMostSamples) unsupported("it takes over {} samples along one side of a bin", kMostSamples);
    Stencil stencil;
    for (int i = 0; i < samples && size > 0; ++i) {
      double x =
          e.start - (is_centred ? 0.5 : 0) + (static_cast<double>(bin) + (i + 0.5) / samples) * width + lean * e.slack;
      const double share = x < -1 || x > size ? 0 : 1 / (takes_largest ? 1 : samples);
      x = std::clamp(x, 0.0, size - 1);
      const double low = std::floor(x);
      stencil.push_back({std::llround(low), share * (1 - (x - low))});
      stencil.push_back({std::llround(std::min(low + 1, size - 1)), share * (x - low)});
    }
    return stencil;
  };
  pool_regions(c, c.input_integers(2), along, 1, takes_largest);
}

// A region is rounded to whole positions, and a bin has each position that it touches.
void evaluate_max_roi_pool(EvalContext& c) {
  const Dims output = c.output_dims();
  Dims images;
  for (int64_t roi = 0; roi < output[0]; ++roi) images.push_back(integer_at(c.input(1).values, 5 * roi));
  const auto along = [&](const Extent& e, int64_t axis, int64_t bin, double lean) {
    const auto whole = [&](double x) { return std::round(2 * x == std::floor(2 * x) ? x : x + lean * e.slack); };
    const double width = std::max(whole(e.end) - whole(e.start) + 1, 1.0) / static_cast<double>(output[axis + 2]);
    // An edge that is a whole number only in exact arithmetic may fall on either side.
    const double slack = static_cast<float>(width) == width ? 0 : lean * e.slack;
    const auto edge = [&](double x) {
      return std::llround(std::clamp(x + whole(e.start), 0.0, static_cast<double>(c.dims(0)[axis + 2])));
    };
    const int64_t last = edge(std::ceil(static_cast<double>(bin + 1) * width + slack - 1e-9));
    Stencil stencil;
    for (int64_t at = edge(std::floor(static_cast<double>(bin) * width + (bin > 0 ? slack : 0) + 1e-9)); at < last;
         ++at) {
      stencil.push_back({at, 1});
    }
    return stencil;
  };
  pool_regions(c, images, along, 0, true);
}

const Register kRegionsOps{Kind::kCompute,
                           {
                               {.name = "RoiAlign", .since = 10, .infer = infer_align, .evaluate = evaluate_align},
                               {.name = "MaxRoiPool",
                                .infer = [](ShapeContext& c) { infer_regions(c, 5, c.integers("pooled_shape")); },
                                .evaluate = evaluate_max_roi_pool},
                           }};

}  // namespace
}  // namespace assay::ops
