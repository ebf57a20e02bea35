#pragma once

#include <span>
#include <vector>

#include "assay/kernels/vec.h"
#include "assay/tensor/tensor.h"

namespace assay::kernels {

// A window that slides over the spatial axes. Each member has one number for each of them.
struct Window {
  Dims input, kernel, strides, dilations, pads_before, pads_after, output;
};

// What a sliding window sees in each plane of a tensor, whose last axes are the window's input.
// A "tap" is a position within the kernel, and a "place" one within the output; both are flat indices.
class Patches {
 public:
  Patches(const Tensor& planes, const Window& window, double padding);

  [[nodiscard]] int64_t taps() const { return std::ssize(tap_offsets_); }

  // The values under one tap, at `count` places from `first` on.
  [[nodiscard]] Vec read(int64_t plane, int64_t tap, int64_t first, int64_t count) const;

  // Reads `tap_count` consecutive taps into `out`. After a plane's last tap comes the next plane's first.
  void read(int64_t plane, int64_t tap, int64_t tap_count, int64_t first, int64_t count, double* out) const;

 private:
  Patches(const Tensor& planes, const Window& window, double padding, const Dims& padded_dims);

  Tensor padded_;  // float64, so large that no window leaves it
  int64_t plane_size_;
  std::vector<int64_t> tap_offsets_;
  Runs places_;
};

}  // namespace assay::kernels
