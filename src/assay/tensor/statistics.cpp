#include "assay/tensor/statistics.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "assay/tensor/elements.h"

namespace assay {

Statistics statistics_of(const Tensor& tensor) {
  Statistics s;
  if (!is_numeric(tensor.dtype())) return s;
  std::array<double, 1024> buffer;
  double sum = 0;
  for (int64_t begin = 0; begin < tensor.size(); begin += std::ssize(buffer)) {
    const auto values = std::span(buffer).first(std::min(std::ssize(buffer), tensor.size() - begin));
    read(tensor, begin, values);
    for (const double value : values) {
      if (!std::isfinite(value)) {
        ++(std::isnan(value) ? s.nans : s.infinities);
        continue;
      }
      s.min = s.finite > 0 ? std::min(s.min, value) : value;
      s.max = s.finite > 0 ? std::max(s.max, value) : value;
      sum += value;
      ++s.finite;
    }
  }
  if (s.finite > 0) s.mean = sum / static_cast<double>(s.finite);
  return s;
}

std::vector<int64_t> spread_indices(int64_t size, int64_t most) {
  constexpr int64_t kPrime = 2654435761;
  std::vector<int64_t> indices(std::min(size, most));
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = size > most ? i * kPrime % size : i;
  return indices;
}

}  // namespace assay
