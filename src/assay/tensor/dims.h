#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace assay {

// The sizes of a tensor's axes; also strides and positions, which have one number for each axis.
using Dims = std::vector<int64_t>;

// The product of the sizes. Throws if one is negative or the product overflows.
int64_t count_of(std::span<const int64_t> dims);

// The product of the sizes of the axes in [first, last).
int64_t count_of(std::span<const int64_t> dims, int64_t first, int64_t last);

// Row-major strides, in elements.
Dims strides_of(std::span<const int64_t> dims);

// The strides with which a tensor of `dims` is read when broadcast to `rank` axes: 0 along those that repeat.
Dims broadcast_strides(std::span<const int64_t> dims, size_t rank);

// The position of the element at a flat index.
Dims position_of(int64_t index, std::span<const int64_t> dims);

// For each position in `dims`, in row-major order, its offset under `strides`.
std::vector<int64_t> offsets_of(std::span<const int64_t> dims, std::span<const int64_t> strides);

// "[1,3,224,224]"
std::string to_text(std::span<const int64_t> dims);

// Walks a strided view of a tensor as runs along its last axis, having merged the axes that it can.
class Runs {
 public:
  Runs(std::span<const int64_t> dims, std::span<const int64_t> strides);

  // The stride within a run, and a whole run's length.
  [[nodiscard]] int64_t step() const { return strides_.back(); }
  [[nodiscard]] int64_t length() const { return dims_.back(); }

  // Calls visit(index in the view, offset in the tensor, length) for the runs that make up [begin, end) of the view.
  template <class Visit>
  void for_each(int64_t begin, int64_t end, const Visit& visit) const {
    while (begin < end) {
      const int64_t along = begin % length();
      const int64_t count = std::min(length() - along, end - begin);
      visit(begin, offset_of_run(begin / length()) + along * step(), count);
      begin += count;
    }
  }

 private:
  [[nodiscard]] int64_t offset_of_run(int64_t run) const {
    int64_t offset = 0;
    for (size_t axis = dims_.size() - 1; axis-- > 0 && run > 0; run /= dims_[axis]) {
      offset += run % dims_[axis] * strides_[axis];
    }
    return offset;
  }

  Dims dims_;
  Dims strides_;
};

}  // namespace assay
