#include "assay/numerics/error_map.h"

#include <algorithm>
#include <cmath>

#include "assay/numerics/patterns.h"

namespace assay::numerics {
namespace {

constexpr int64_t kMostBins = 64;

int64_t bins_of(int64_t size) { return std::min(size, kMostBins); }
int64_t bin_of(int64_t index, int64_t size) { return index * bins_of(size) / size; }

int64_t width_of(int64_t bin, int64_t size) {
  const auto start = [&](int64_t b) { return (b * size + bins_of(size) - 1) / bins_of(size); };
  return start(bin + 1) - start(bin);
}

// Seen as [..., height, width, inner], over the middle two.
std::vector<std::string> plane_of(const std::vector<int64_t>& wrong, int64_t height, int64_t width, int64_t inner) {
  const int64_t columns = bins_of(width);
  std::vector<double> shares(bins_of(height) * columns);
  for (const int64_t index : wrong)
    ++shares[(bin_of(index / inner / width % height, height) * columns) + bin_of(index / inner % width, width)];
  for (int64_t i = 0; i < std::ssize(shares); ++i)
    shares[i] /= static_cast<double>(width_of(i / columns, height) * width_of(i % columns, width));
  const double highest = std::ranges::max(shares);
  std::vector<std::string> rows(bins_of(height));
  for (int64_t i = 0; i < std::ssize(shares); ++i)
    rows[i / columns] += static_cast<char>('0' + static_cast<int>(std::ceil(9 * (shares[i] / highest))));
  return rows;
}

}  // namespace

ErrorMap map_of(const Estimate& expected, const Tensor& got) {
  if (!got.is_array() || !is_numeric(got.dtype()) || !is_numeric(expected.dtype) || expected.objection ||
      expected.dims() != got.dims() || got.rank() == 0) {
    return {};
  }
  const Errors errors(expected, got);
  if (errors.wrong.empty()) return {};
  const Dims& dims = errors.dims;
  const int64_t rank = std::ssize(dims);
  ErrorMap map{.shape = {dims.begin(), dims.end()},
               .plane = plane_of(errors.wrong, rank > 1 ? dims[rank - 2] : 1, dims.back(), 1)};
  for (int64_t axis = 0; axis < rank; ++axis)
    map.axes.push_back(plane_of(errors.wrong, 1, dims[axis], count_of(dims, axis + 1, rank))[0]);
  return map;
}

}  // namespace assay::numerics
