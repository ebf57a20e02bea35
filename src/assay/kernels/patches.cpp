#include "assay/kernels/patches.h"

#include <algorithm>

#include "assay/base/parallel.h"
#include "assay/kernels/panels.h"
#include "assay/tensor/elements.h"

namespace assay::kernels {
namespace {

Dims padded_dims_of(const Window& w) {
  Dims dims;
  for (size_t i = 0; i < w.input.size(); ++i) {
    const int64_t reach = (w.output[i] - 1) * w.strides[i] + (w.kernel[i] - 1) * w.dilations[i] + 1;
    dims.push_back(std::max(reach, w.pads_before[i] + w.input[i]));
  }
  return dims;
}

// A step past the end of its axis is never taken, and is cut short so that the product cannot overflow.
Dims scaled_strides(const Dims& dims, const Dims& factors) {
  Dims strides = strides_of(dims);
  for (size_t i = 0; i < dims.size(); ++i) strides[i] *= std::min(factors[i], std::max<int64_t>(dims[i], 1));
  return strides;
}

Tensor pad(const Tensor& planes, const Window& window, double padding, const Dims& dims) {
  if (dims == window.input) return convert(planes, DType::kFloat64);
  const int64_t count = count_of(planes.dims(), 0, planes.rank() - std::ssize(dims));
  const int64_t from_size = count_of(window.input);
  const int64_t to_size = count_of(dims);
  const int64_t corner = std::ranges::fold_left(scaled_strides(dims, window.pads_before), 0, std::plus<int64_t>{});
  const int64_t width = window.input.back();
  const std::vector<int64_t> rows =
      offsets_of(std::span(window.input).first(dims.size() - 1), std::span<const int64_t>(strides_of(dims)));

  Tensor padded = Tensor::uninitialized(DType::kFloat64, {count, to_size});
  parallel_for(count, 8 * kPiece / std::max<int64_t>(to_size, 1), [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin; plane < end; ++plane) {
      double* to = padded.mutable_data<double>() + plane * to_size;
      std::fill_n(to, to_size, padding);
      for (int64_t row = 0; row < std::ssize(rows); ++row) {
        read(planes, plane * from_size + row * width, std::span(to + corner + rows[row], width));
      }
    }
  });
  return padded;
}

}  // namespace

Patches::Patches(const Tensor& planes, const Window& window, double padding)
    : Patches(planes, window, padding, padded_dims_of(window)) {}

Patches::Patches(const Tensor& planes, const Window& window, double padding, const Dims& padded_dims)
    : padded_(pad(planes, window, padding, padded_dims)),
      plane_size_(count_of(padded_dims)),
      tap_offsets_(offsets_of(window.kernel, scaled_strides(padded_dims, window.dilations))),
      places_(window.output, scaled_strides(padded_dims, window.strides)) {}

void Patches::read(int64_t plane, int64_t tap, int64_t tap_count, int64_t first, int64_t count, double* out) const {
  thread_local std::vector<panels::Run> runs;
  runs.clear();
  places_.for_each(first, first + count,
                   [&](int64_t, int64_t offset, int64_t length) { runs.push_back({offset, length}); });
  for (; tap_count > 0; --tap_count, out += count) {
    panels::copy_runs(padded_.data<double>() + plane * plane_size_ + tap_offsets_[tap], runs, places_.step(), out);
    if (++tap < taps()) continue;
    tap = 0;
    ++plane;
  }
}

Vec Patches::read(int64_t plane, int64_t tap, int64_t first, int64_t count) const {
  Vec vec = Vec::uninitialized(count);
  read(plane, tap, 1, first, count, vec.mutable_values().data());
  return vec;
}

}  // namespace assay::kernels
