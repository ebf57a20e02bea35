#include "assay/tensor/distance.h"

#include <cmath>
#include <ranges>

#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"

namespace assay {

Tensor sample_of(const Tensor& tensor) {
  constexpr int64_t kMost = 512;
  const Dims picks = spread_indices(tensor.size(), kMost);
  return take_blocks(convert(tensor, unpacked(tensor.dtype())), picks, 1, {std::ssize(picks)});
}

double relative_distance(const Tensor& a, const Tensor& b) {
  double errors = 0;
  double squares = 0;
  for (const auto& [x, y] : std::views::zip(numbers_of(a), numbers_of(b))) {
    if (!std::isfinite(x) || !std::isfinite(y)) {
      if (x != y && !(std::isnan(x) && std::isnan(y))) return INFINITY;
      continue;
    }
    errors += (x - y) * (x - y);
    squares += x * x;
  }
  return errors > 0 ? std::sqrt(errors / squares) : 0;
}

}  // namespace assay
