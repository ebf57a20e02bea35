#include "assay/conform/recipes/images.h"

#include <algorithm>
#include <ranges>

#include "assay/conform/recipe.h"
#include "assay/tensor/elements.h"

namespace assay::conform {

Sliding sliding(Draft& d, int64_t rank) {
  Sliding window{.kernel = d.integers_between(rank, 1, d.has_real_sizes() && rank < 3 && d.between(0, 2) == 2 ? 7 : 3)};
  const Dims dilations = d.between(0, 2) == 2 ? d.integers_between(rank, 1, 2) : Dims(rank, 1);
  Dims pads(2 * rank);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t reach = (window.kernel[i] - 1) * dilations[i];
    const int64_t longest = i + 1 == rank && rank < 3 ? 130 : 34 / (rank - 1);
    window.image.push_back(d.has_real_sizes() ? std::max(d.real_size(0, longest), reach + 1) : reach + d.between(1, 6));
    for (const int64_t end : {i, i + rank}) pads[end] = d.between(0, window.kernel[i] - 1);
  }
  if (dilations != Dims(rank, 1)) window.attributes.emplace_back("dilations", dilations);
  Dims strides = d.integers_between(rank, 1, 3);
  const bool pads_itself = d.between(0, 2) == 2;
  // Where a stride passes the kernel, ONNX's formula for such padding is negative.
  if (pads_itself) std::ranges::transform(strides, window.kernel, strides.begin(), std::ranges::min);
  window.attributes.push_back(d.optional("strides", {strides}));
  window.attributes.push_back(pads_itself ? d.optional("auto_pad", {"SAME_UPPER", "SAME_LOWER", "VALID"})
                                          : d.optional("pads", {pads}));
  return window;
}

Dims with_channels(int64_t batch, int64_t channels, Dims image) {
  image.insert(image.begin(), {batch, channels});
  return image;
}

namespace {

using Op = const std::string&;
using enum DType;

int64_t small_size(Draft& d) { return std::min<int64_t>(d.size(), 2); }

void conv(Draft& d, Op op) {
  const int64_t rank = d.pick({2, 1, 2, 3});
  auto [image, kernel, attributes] = sliding(d, rank);
  int64_t groups = d.pick({1, 1, 2, 3});
  int64_t in = d.real_size(d.pick({1, 2, 3, 8, 17}), 130);
  int64_t out = d.real_size(d.pick({1, 2, 3, 8}), 34);
  // A depthwise convolution has kernels of its own.
  if (d.has_real_sizes() && groups == 3) std::tie(groups, in, out) = std::tuple(in, 1, 1);
  const bool is_transposed = op == "ConvTranspose";
  if (groups > 1) attributes.emplace_back("group", groups);
  if (is_transposed && std::ranges::contains(attributes, "strides", &Attributes::value_type::first))
    attributes.push_back(d.optional("output_padding", {d.integers_between(rank, 0, 1)}));
  const Dims weights =
      is_transposed ? with_channels(in * groups, out, kernel) : with_channels(out * groups, in, kernel);
  d.node(op,
         {d.input(d.data(with_channels(small_size(d), in * groups, image))), d.operand(d.ranged(weights, -1, 1)),
          d.maybe() ? d.operand(d.ranged({out * groups}, -1, 1)) : nullptr},
         attributes);
}

void pool(Draft& d, Op op) {
  auto [image, kernel, attributes] = sliding(d, d.pick({2, 1, 2, 3}));
  const bool has_indices = op == "MaxPool" && d.between(0, 3) == 3;
  // How ceil_mode goes with auto_pad has changed from release to release.
  if (!std::ranges::contains(attributes, "auto_pad", &Attributes::value_type::first))
    attributes.push_back(d.optional("ceil_mode", {1}));
  attributes.append_range(
      Attributes{{"kernel_shape", kernel}, d.optional("count_include_pad", {1}), d.optional("p", {1, 2, 3})});
  d.node(op, {d.input(d.data(with_channels(small_size(d), d.real_size(d.pick({1, 2, 8, 17}), 66), image)))}, attributes,
         has_indices ? 2 : 1);
}

void resize(Draft& d, Op op) {
  Dims dims = with_channels(1, d.between(1, 2), d.integers_between(2, 1, 6));
  for (int64_t& size : dims | std::views::drop(1)) size = d.real_size(size, 34);
  const std::string mode = d.pick({"nearest", "linear", "cubic"});
  const bool has_scales = d.maybe();
  const auto scale = [&] { return d.pick({2.0, 0.5, 1.0, 1.5, 3.0, 0.75}); };
  const Tensor scales = tensor_of(kFloat32, {4}, std::vector{1.0, 1.0, scale(), scale()});
  const Dims sizes = with_channels(1, dims[1], d.integers_between(2, 1, 9));
  Value* nothing = d.opset() < 13 ? d.constant(Tensor::zeros(kFloat32, {0})) : nullptr;
  Attributes attributes{
      {"mode", mode},
      d.optional("coordinate_transformation_mode", {"asymmetric", "align_corners", "pytorch_half_pixel",
                                                    d.opset() >= 19 ? "half_pixel_symmetric" : "half_pixel"})};
  if (mode == "nearest") attributes.push_back(d.optional("nearest_mode", {"floor", "ceil", "round_prefer_ceil"}));
  if (mode == "cubic")
    attributes.append_range(Attributes{d.optional("cubic_coeff_a", {-0.5}), d.optional("exclude_outside", {1})});
  if (mode != "nearest") attributes.push_back(d.optional("antialias", {1}));
  d.node(
      op,
      {d.input(d.data(dims)), nothing, has_scales ? d.constant(scales) : nothing, has_scales ? nullptr : d.list(sizes)},
      attributes);
}

void grid_sample(Draft& d, Op op) {
  const bool is_new = d.opset() >= 20;
  d.node(op,
         {d.input(d.data(with_channels(1, d.between(1, 2), d.integers_between(2, 1, 5)))),
          d.input(d.ranged({1, d.between(1, 3), d.between(1, 4), 2}, -1.5, 1.5))},
         {d.optional("mode", {"nearest", is_new ? "linear" : "bilinear", is_new ? "cubic" : "bicubic"}),
          d.optional("padding_mode", {"border", "reflection"}), d.flag("align_corners")});
}

void regions(Draft& d, Op op) {
  const Dims corner = d.integers_between(2, 0, 3);
  const double half = op == "RoiAlign" ? d.pick({0.0, 0.3}) : 0;
  std::vector<double> box(corner.begin(), corner.end());
  for (const int64_t start : corner) box.push_back(static_cast<double>(start + d.between(1, 4)) + half);
  Value* x = d.input(d.data({1, d.between(1, 2), 8, 8}));
  if (op == "MaxRoiPool") {
    box.insert(box.begin(), 0);
    d.node(op, {x, d.input(tensor_of(d.type(), {1, 5}, box))}, {{"pooled_shape", d.integers_between(2, 1, 2)}});
    return;
  }
  d.node(op, {x, d.input(tensor_of(d.type(), {1, 4}, box)), d.list({0})},
         {d.optional("output_height", {2, 3}), d.optional("output_width", {2, 3}), d.optional("sampling_ratio", {1, 2}),
          d.optional("spatial_scale", {0.5}), d.optional("coordinate_transformation_mode", {"output_half_pixel"})});
}

void suppression(Draft& d, Op op) {
  const Dims sizes{d.between(1, 2), d.between(1, 3), d.between(1, 8)};
  d.node(op,
         {d.input(d.ranged({sizes[0], sizes[2], 4}, 0, 4)), d.input(d.ranged(sizes, 0, 1)), d.list({d.between(1, 5)}),
          d.constant(d.ranged({1}, 0, 1)), d.maybe() ? d.constant(d.ranged({1}, 0, 0.5)) : nullptr},
         {d.flag("center_point_box")});
}

const Recipes kImagesRecipes{
    {"Conv ConvTranspose", conv},
    {"AveragePool LpPool MaxPool", pool},
    {"GlobalAveragePool GlobalLpPool GlobalMaxPool",
     [](Draft& d, Op op) { d.node(op, {d.input(d.data(d.dims(3, 5)))}, {d.optional("p", {1, 3})}); }},
    {"Resize", resize},
    {"GridSample", grid_sample, 0, {kFloat32, kFloat16, kBfloat16, kFloat64}},
    {"MaxRoiPool RoiAlign", regions},
    {"NonMaxSuppression", suppression},
    {"AffineGrid",
     [](Draft& d, Op op) {
       const int64_t rank = d.between(2, 3);
       d.node(op, {d.input(d.data({1, rank, rank + 1})), d.list(with_channels(1, 1, d.integers_between(rank, 2, 4)))},
              {d.flag("align_corners")});
     }},
    {"Col2Im",
     [](Draft& d, Op op) {
       const Dims block = d.integers_between(2, 1, 3);
       const Dims places = d.integers_between(2, 1, 3);
       d.node(op, {d.input(d.data({1, d.between(1, 2) * count_of(block), count_of(places)})),
                   d.list({block[0] + places[0] - 1, block[1] + places[1] - 1}), d.list(block)});
     },
     0,
     {kFloat32, kFloat16, kBfloat16, kFloat64}},
    {"DeformConv",
     [](Draft& d, Op op) {
       const int64_t channels = d.between(1, 3);
       d.node(op, {d.input(d.data({1, channels, 4, 4})), d.operand(d.ranged({2, channels, 2, 2}, -1, 1)),
                   d.input(d.ranged({1, 8, 3, 3}, -1.5, 1.5)), d.maybe() ? d.operand(d.ranged({2}, -1, 1)) : nullptr,
                   d.maybe() ? d.input(d.ranged({1, 4, 3, 3}, 0, 1)) : nullptr});
     }},
    {"MaxUnpool",
     [](Draft& d, Op op) {
       const Dims places{d.between(0, 1), 4 + d.between(2, 3), 8 + d.between(0, 1), 12 + d.between(2, 3)};
       d.node(op, {d.input(d.data({1, 1, 2, 2})), d.input(tensor_of(kInt64, {1, 1, 2, 2}, places))},
              {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 2}}});
     }},
};

}  // namespace
}  // namespace assay::conform
