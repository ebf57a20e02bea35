#include "assay/ops/sums.h"

#include <algorithm>
#include <cmath>

namespace assay::ops {
namespace {

// Calls visit(size, sum) for each group of sorted terms that agree to `width`.
template <class Visit>
void for_each_group(std::span<const double> sorted, double width, const Visit& visit) {
  for (size_t first = 0, last = 0; first < sorted.size(); first = last) {
    double sum = 0;
    for (; last < sorted.size() && sorted[last] - sorted[first] <= width; ++last) sum += sorted[last];
    visit(static_cast<double>(last - first), sum);
  }
}

}  // namespace

double second_look_at_sum(std::span<const double> terms, const Rounding& rounding) {
  const double u = rounding.accumulator;
  std::vector<double> sorted;
  double partial = 0;
  double partial_squares = 0;
  double magnitudes = 0;
  double peak = 0;
  for (const double term : terms) {
    if (term == 0) continue;  // Adding zero is exact.
    sorted.push_back(term);
    partial += term;
    partial_squares += partial * partial;
    magnitudes += std::abs(term);
    peak = std::max(peak, std::abs(partial));
  }
  if (!std::isfinite(magnitudes)) return 0;
  std::ranges::sort(sorted);

  // Each addition rounds to a grid of about q = u·(the running sum). In another order of summation equal terms may
  // come together, so the running sum may reach their total. Taking Σ|t| for it would blind us to faults in sums
  // whose terms cancel.
  for_each_group(sorted, u * magnitudes / 4, [&](double, double sum) { peak = std::max(peak, std::abs(sum)); });
  const double q = u * peak;

  // Terms that agree to a fraction of the grid all round the same way, so their errors add up and not in squares.
  double together = 0;
  for_each_group(sorted, q / 4, [&](double size, double) { together += size * (size - 1); });
  return (q / 8) * (q / 8) * together + u * u / 3 * partial_squares;
}

kernels::Operand operand_of(const Estimate& source, const std::function<kernels::BlockReader(const Tensor&)>& reader) {
  return {.values = reader(source.values), .variance = source.variance ? reader(source.variance) : nullptr};
}

Estimate dot(const EvalContext& c, kernels::Product product) {
  return dot(std::move(product), c.output_dims(), c.rounding());
}

Estimate dot(kernels::Product product, const Dims& dims, const Rounding& rounding) {
  Estimate result(Tensor::uninitialized(DType::kFloat64, dims));
  if (!rounding.is_exact()) result.variance = Tensor::uninitialized(DType::kFloat64, result.dims());
  multiply(product, rounding, result.values.mutable_data<double>(),
           result.variance ? result.variance.mutable_data<double>() : nullptr);
  if (result.variance) {
    result.second_look = [product = std::move(product), rounding](int64_t index) {
      return second_look_at_sum(terms_of(product, index), rounding);
    };
  }
  return result;
}

}  // namespace assay::ops
