#include "assay/tensor/dims.h"

#include <algorithm>

#include "assay/base/error.h"
#include "assay/tensor/tensor.h"

namespace assay {

int64_t count_of(std::span<const int64_t> dims) {
  // The sizes beside a zero must multiply too, since strides are made of them.
  constexpr int64_t kMost = int64_t{1} << 56;
  int64_t count = 1;
  for (const int64_t dim : dims) {
    if (dim < 0) invalid_model("the shape {} has a negative size", to_text(dims));
    if (__builtin_mul_overflow(count, std::max<int64_t>(dim, 1), &count) || count > kMost) {
      invalid_model("the shape {} has too many elements", to_text(dims));
    }
  }
  return std::ranges::contains(dims, 0) ? 0 : count;
}

int64_t count_of(std::span<const int64_t> dims, int64_t first, int64_t last) {
  return count_of(dims.subspan(first, last - first));
}

Dims strides_of(std::span<const int64_t> dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * dims[axis];
  return strides;
}

Dims broadcast_strides(std::span<const int64_t> dims, size_t rank) {
  Dims strides = strides_of(dims);
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - dims.size(), 0);
  return strides;
}

Dims position_of(int64_t index, std::span<const int64_t> dims) {
  Dims position(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) position[axis] = index % dims[axis];
  return position;
}

std::vector<int64_t> offsets_of(std::span<const int64_t> dims, std::span<const int64_t> strides) {
  require_memory_for(byte_size(DType::kInt64, count_of(dims)));
  std::vector<int64_t> offsets(count_of(dims));
  const Runs runs(dims, strides);
  runs.for_each(0, std::ssize(offsets), [&](int64_t index, int64_t offset, int64_t count) {
    for (int64_t i = 0; i < count; ++i) offsets[index + i] = offset + i * runs.step();
  });
  return offsets;
}

std::string to_text(std::span<const int64_t> dims) {
  std::vector<std::string> parts;
  for (const int64_t dim : dims) parts.push_back(std::to_string(dim));
  return "[" + join(parts, ",") + "]";
}

Runs::Runs(std::span<const int64_t> dims, std::span<const int64_t> strides) {
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] == 1) continue;
    if (!dims_.empty() && strides_.back() == strides[axis] * dims[axis]) {
      dims_.back() *= dims[axis];
      strides_.back() = strides[axis];
    } else {
      dims_.push_back(dims[axis]);
      strides_.push_back(strides[axis]);
    }
  }
  if (dims_.empty()) {
    dims_ = {1};
    strides_ = {0};
  }
}

}  // namespace assay
