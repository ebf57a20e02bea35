#include "assay/ops/window.h"

#include <algorithm>
#include <utility>

namespace assay::ops {
namespace {

// Far above any real model, and low enough that no product of two overflows.
constexpr int64_t kLargestSetting = INT32_MAX;

void require_valid(std::string_view name, const Dims& values, size_t count, int64_t least) {
  if (values.size() != count) invalid_model("{} is {}, but needs {} values", name, to_text(values), count);
  if (std::ranges::any_of(values, [&](int64_t value) { return value < least || value > kLargestSetting; })) {
    invalid_model("{} cannot be {}", name, to_text(values));
  }
}

struct Settings {
  Dims strides, dilations, pads;
  std::string auto_pad;

  Settings(ShapeContext& c, const Dims& kernel) : Settings(c, kernel, (c.require_rank(0, 3), c.rank(0) - 2)) {}

  Settings(ShapeContext& c, const Dims& kernel, size_t axes) {
    const auto read = [&](std::string_view name, size_t count, int64_t least) {
      Dims values = c.integers(name, Dims{});
      if (values.empty()) values.assign(count, least);
      require_valid(name, values, count, least);
      return values;
    };
    require_valid("the kernel's shape", kernel, axes, 1);
    strides = read("strides", axes, 1);
    dilations = read("dilations", axes, 1);
    pads = read("pads", 2 * axes, 0);
    auto_pad = c.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
    if (auto_pad == "VALID") std::ranges::fill(pads, 0);
  }

  [[nodiscard]] bool keeps_size() const { return auto_pad.starts_with("SAME"); }
};

// Along each axis, the size of a transposed convolution's output before the pads are cut from it.
Shape uncut_sizes(ShapeContext& c, const Settings& s, const Dims& kernel) {
  const Dims extra = c.integers("output_padding", Dims(kernel.size()));
  require_valid("output_padding", extra, kernel.size(), 0);
  Shape sizes;
  for (size_t i = 0; i < kernel.size(); ++i) {
    sizes.push_back((c.shape(0)[i + 2] - 1) * s.strides[i] + extra[i] + (kernel[i] - 1) * s.dilations[i] + 1);
  }
  return sizes;
}

}  // namespace

Shape transposed_shape(ShapeContext& c, const Dim& channels, const Dims& kernel) {
  const Settings s(c, kernel);
  Shape shape = uncut_sizes(c, s, kernel);
  Dims given = c.integers("output_shape", Dims{});
  if (given.size() == kernel.size() + 2) given.erase(given.begin(), given.begin() + 2);
  if (!given.empty()) require_valid("output_shape", given, kernel.size(), 0);
  for (size_t i = 0; i < kernel.size(); ++i) {
    shape[i] = s.keeps_size() ? c.shape(0)[i + 2] * s.strides[i] : shape[i] - s.pads[i] - s.pads[i + kernel.size()];
    if (!given.empty()) shape[i] = given[i];
  }
  shape.insert(shape.begin(), {c.shape(0)[0], channels});
  return shape;
}

// Along an axis, before the pads are cut: y(stride·m + phase) = Σⱼ w(stride·j + phase)·x(m − j).
Phases phases_of(EvalContext& c, const Dims& kernel) {
  const Settings s(c, kernel);
  const Shape uncut = uncut_sizes(c, s, kernel);
  const Dims dims = c.output_dims();
  const Dims output(dims.begin() + 2, dims.end());
  const size_t axes = kernel.size();
  Phases phases{.count = count_of(s.strides),
                .window = {.input = {c.dims(0).begin() + 2, c.dims(0).end()},
                           .strides = Dims(axes, 1),
                           .dilations = Dims(axes, 1),
                           .pads_after = Dims(axes)}};
  kernels::Window& w = phases.window;
  Dims cuts(s.pads.begin(), s.pads.begin() + std::ssize(kernel));
  for (size_t i = 0; i < axes; ++i) {
    if (s.keeps_size() || c.has("output_shape")) {
      const int64_t total = std::max<int64_t>(uncut[i].value() - output[i], 0);
      cuts[i] = s.auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    w.kernel.push_back((kernel[i] - 1) * s.dilations[i] / s.strides[i] + 1);
    w.pads_before.push_back(w.kernel[i] - 1);
    w.output.push_back((cuts[i] + output[i]) / s.strides[i] + 1);
  }

  const int64_t taps = count_of(w.kernel);
  require_memory_for(byte_size(DType::kInt64, count_of(Dims{phases.count, taps}) + count_of(output)));
  for (int64_t index = 0; index < phases.count * taps; ++index) {
    const Dims phase = position_of(index / taps, s.strides);
    const Dims tap = position_of(index % taps, w.kernel);
    int64_t source = 0;
    for (size_t i = 0; i < axes && source >= 0; ++i) {
      const int64_t reach = (w.kernel[i] - 1 - tap[i]) * s.strides[i] + phase[i];
      const bool exists = reach % s.dilations[i] == 0 && reach / s.dilations[i] < kernel[i];
      source = exists ? source * kernel[i] + reach / s.dilations[i] : -1;
    }
    phases.taps.push_back(source);
  }
  if (count_of(output) == 0) return phases;
  phases.places = {0};
  const Dims phase_strides = strides_of(s.strides);
  const int64_t phase_size = count_of(w.output);
  const Dims place_strides = strides_of(w.output);
  std::ignore = count_of(Dims{phases.count, phase_size});  // which bounds each place
  for (size_t i = 0; i < axes; ++i) {
    for (const int64_t outer : std::exchange(phases.places, {})) {
      for (int64_t at = cuts[i]; at < cuts[i] + output[i]; ++at) {
        phases.places.push_back(outer + at % s.strides[i] * phase_strides[i] * phase_size +
                                at / s.strides[i] * place_strides[i]);
      }
    }
  }
  return phases;
}

namespace {

Shape places_of(const Settings& s, const Shape& image, const Dims& kernel, bool ceil_mode) {
  Shape shape;
  for (size_t i = 0; i < kernel.size(); ++i) {
    const Dim& input = image[i + 2];
    const int64_t stride = s.strides[i];
    if (s.keeps_size()) {
      shape.push_back((input + stride - 1) / stride);
      continue;
    }
    const int64_t extent = (kernel[i] - 1) * s.dilations[i] + 1;
    const Dim room = input + s.pads[i] + s.pads[i + kernel.size()] - extent;
    Dim size = (room + (ceil_mode ? stride - 1 : 0)) / stride + 1;
    if (size.is_number()) {
      // A last window that would start in the padding is dropped.
      if (ceil_mode && (size.value() - 1) * stride >= input.value() + s.pads[i]) size = size - 1;
      if (size.value() < 1) {
        invalid_model("the window of {} does not fit into axis {} of {}", extent, i + 2, to_text(image));
      }
    }
    shape.push_back(size);
  }
  return shape;
}

kernels::Window window_from(const Settings& s, const Dims& image, const Dims& kernel, const Dims& places) {
  const auto axes = std::ssize(kernel);
  kernels::Window w{.input = {image.begin() + 2, image.end()},
                    .kernel = kernel,
                    .strides = s.strides,
                    .dilations = s.dilations,
                    .pads_before = {s.pads.begin(), s.pads.begin() + axes},
                    .pads_after = {s.pads.begin() + axes, s.pads.end()},
                    .output = places};
  for (int64_t i = 0; i < axes && s.keeps_size(); ++i) {
    const int64_t reach = (w.output[i] - 1) * w.strides[i] + (kernel[i] - 1) * w.dilations[i] + 1;
    const int64_t padding = std::max<int64_t>(reach - w.input[i], 0);
    w.pads_before[i] = s.auto_pad == "SAME_UPPER" ? padding / 2 : padding - padding / 2;
    w.pads_after[i] = padding - w.pads_before[i];
  }
  return w;
}

}  // namespace

Shape windowed_shape(ShapeContext& c, const Dim& channels, const Dims& kernel, bool ceil_mode) {
  Shape shape = places_of(Settings(c, kernel), c.shape(0), kernel, ceil_mode);
  shape.insert(shape.begin(), {c.shape(0)[0], channels});
  return shape;
}

kernels::Window window_of(EvalContext& c, const Dims& kernel) {
  const Dims output = c.output_dims();
  return window_from(Settings(c, kernel), c.dims(0), kernel, {output.begin() + 2, output.end()});
}

kernels::Window window_over(ShapeContext& c, const Dims& image, const Dims& kernel) {
  if (image.size() < 3) invalid_model("its image has no spatial axis");
  const Settings s(c, kernel, image.size() - 2);
  return window_from(s, image, kernel, dims_of(places_of(s, shape_of(image), kernel, false)).value_or(Dims{}));
}

}  // namespace assay::ops
