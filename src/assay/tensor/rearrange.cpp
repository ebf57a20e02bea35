#include "assay/tensor/rearrange.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "assay/base/parallel.h"

namespace assay {
namespace {

constexpr int64_t kElementsPerTask = 1 << 15;
constexpr int64_t kTileRuns = 32;
constexpr int64_t kTileLength = 64;

int64_t width_of(const Tensor& tensor) {
  if (bits_of(tensor.dtype()) < 8) throw std::logic_error("a packed tensor cannot be rearranged");
  return bits_of(tensor.dtype()) / 8;
}

template <int64_t kWidth>
void copy_run(char* to, const char* from, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWidth, from + i * step * kWidth, kWidth);
}

// Copies `count` elements that lie `step` elements apart.
void copy_run(char* to, const char* from, int64_t width, int64_t step, int64_t count) {
  if (step == 1 && count > 1) {
    std::memcpy(to, from, count * width);
    return;
  }
  switch (width) {
    case 1: copy_run<1>(to, from, step, count); break;
    case 2: copy_run<2>(to, from, step, count); break;
    case 4: copy_run<4>(to, from, step, count); break;
    case 8: copy_run<8>(to, from, step, count); break;
    default: copy_run<16>(to, from, step, count);
  }
}

}  // namespace

Tensor strided_copy(const Tensor& source, Dims dims, std::span<const int64_t> strides, int64_t offset) {
  const int64_t width = width_of(source);
  const Runs runs(dims, strides);
  Tensor result = Tensor::uninitialized(source.dtype(), std::move(dims));
  const auto copy = [&](int64_t begin, int64_t end) {
    runs.for_each(begin, end, [&](int64_t index, int64_t from, int64_t count) {
      copy_run(result.mutable_data<char>() + index * width, source.data<char>() + (offset + from) * width, width,
               runs.step(), count);
    });
  };
  const int64_t length = runs.length();
  if (std::abs(runs.step()) < kTileRuns || length <= kTileLength) {
    parallel_for(result.size(), kElementsPerTask, copy);
    return result;
  }
  // In a transpose, neighbouring runs read the same cache lines. A tile of them does so while those are in the cache.
  parallel_for(result.size() / length, kTileRuns, [&](int64_t first, int64_t last) {
    for (int64_t along = 0; along < length; along += kTileLength) {
      const int64_t count = std::min(kTileLength, length - along);
      for (int64_t run = first; run < last; ++run) copy(run * length + along, run * length + along + count);
    }
  });
  return result;
}

Tensor transpose(const Tensor& source, std::span<const int64_t> permutation) {
  const Dims source_strides = strides_of(source.dims());
  Dims dims;
  Dims strides;
  for (const int64_t axis : permutation) {
    dims.push_back(source.dims()[axis]);
    strides.push_back(source_strides[axis]);
  }
  if (std::ranges::is_sorted(permutation)) return source;
  return strided_copy(source, std::move(dims), strides);
}

Tensor broadcast_to(const Tensor& source, Dims dims) {
  if (count_of(dims) == source.size()) return source.reshaped(std::move(dims));
  const Dims strides = broadcast_strides(source.dims(), dims.size());
  return strided_copy(source, std::move(dims), strides);
}

Tensor take_blocks(const Tensor& source, std::span<const int64_t> picks, int64_t block, Dims dims, const Tensor& fill) {
  const int64_t width = width_of(source);
  Tensor result = Tensor::uninitialized(source.dtype(), std::move(dims));
  if (result.size() == 0) return result;
  parallel_for(std::ssize(picks), kElementsPerTask / block, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      char* to = result.mutable_data<char>() + i * block * width;
      if (picks[i] < 0) {
        copy_run(to, fill.data<char>(), width, 0, block);
      } else {
        copy_run(to, source.data<char>() + picks[i] * block * width, width, 1, block);
      }
    }
  });
  return result;
}

Tensor take_along(const Tensor& source, size_t axis, std::span<const int64_t> picks, const Tensor& fill) {
  Dims dims = source.dims();
  const int64_t size = std::exchange(dims[axis], std::ssize(picks));
  if (count_of(dims) == 0) return Tensor::zeros(source.dtype(), dims);
  const int64_t rows = count_of(std::span(dims).first(axis));
  require_memory_for(byte_size(DType::kInt64, rows * dims[axis]));
  std::vector<int64_t> blocks;
  blocks.reserve(rows * dims[axis]);
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t pick : picks) blocks.push_back(pick < 0 ? pick : row * size + pick);
  }
  return take_blocks(source, blocks, count_of(std::span(dims).subspan(axis + 1)), dims, fill);
}

Tensor concatenate(std::span<const Tensor> parts, int64_t axis) {
  Dims dims = parts[0].dims();
  for (const Tensor& part : parts.subspan(1)) dims[axis] += part.dims()[axis];
  Tensor result = Tensor::uninitialized(parts[0].dtype(), dims);
  if (result.size() == 0) return result;

  const int64_t width = width_of(result);
  const int64_t rows = count_of(dims, 0, axis);
  const int64_t row_length = result.size() / rows;
  parallel_for(rows, kElementsPerTask / row_length, [&](int64_t begin, int64_t end) {
    char* to = result.mutable_data<char>() + begin * row_length * width;
    for (int64_t row = begin; row < end; ++row) {
      for (const Tensor& part : parts) {
        const int64_t length = part.size() / rows;
        copy_run(to, part.data<char>() + row * length * width, width, 1, length);
        to += length * width;
      }
    }
  });
  return result;
}

}  // namespace assay
