#include "assay/kernels/whole.h"

#include <algorithm>
#include <cmath>

#include "assay/base/parallel.h"

namespace assay::kernels {

Tensor combine(const Tensor& a, const Tensor& b, const std::function<Vec(const Vec&, const Vec&)>& formula) {
  Tensor result = Tensor::uninitialized(DType::kFloat64, a.dims());
  for_each_piece(a.size(), [&](int64_t begin, int64_t size) {
    formula(Vec::read(a, begin, size), Vec::read(b, begin, size)).write_to(result, begin, size);
  });
  return result;
}

double mean_of(const Tensor& tensor, const std::function<Vec(const Vec&)>& formula) {
  // The pieces are added in their order, whichever thread had them.
  std::vector<double> sums(ceil_div(tensor.size(), kPiece));
  for_each_piece(tensor.size(), [&](int64_t begin, int64_t size) {
    sums[begin / kPiece] = sum_of(formula(Vec::read(tensor, begin, size)));
  });
  return std::ranges::fold_left(sums, 0.0, std::plus{}) / static_cast<double>(std::max<int64_t>(tensor.size(), 1));
}

double root_mean_square(const Tensor& tensor) {
  return std::sqrt(mean_of(tensor, [](const Vec& x) { return add_square(0, 1, x); }));
}

}  // namespace assay::kernels
