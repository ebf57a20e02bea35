#include "assay/ops/sums.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "assay/ops/mapping.h"
#include "assay/tensor/elements.h"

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

constexpr size_t kLimbs = 4;
constexpr int kLimbBits = 16;

// x = Σ limb[i]·2^(16i), with as few limbs as the largest value needs.
std::vector<Estimate> limbs_of(const Tensor& x) {
  std::vector<int64_t> rest = integers_of(x);
  std::vector<Estimate> limbs;
  while (limbs.empty() || (limbs.size() < kLimbs && std::ranges::any_of(rest, std::identity()))) {
    Tensor limb = Tensor::uninitialized(DType::kInt16, x.dims());
    for (size_t i = 0; i < rest.size(); ++i) {
      const auto low = limb.mutable_data<int16_t>()[i] = static_cast<int16_t>(rest[i]);
      rest[i] = wrapping_add(rest[i], -low) >> kLimbBits;
    }
    limbs.emplace_back(limb);
  }
  return limbs;
}

}  // namespace

Tensor bilinear_on_integers(const Tensor& a, const Tensor& b,
                            const std::function<Estimate(const Estimate&, const Estimate&)>& in_float64) {
  const std::vector<Estimate> left = limbs_of(a);
  const std::vector<Estimate> right = limbs_of(b);
  Tensor total;
  for (size_t i = 0; i < left.size(); ++i) {
    for (size_t j = 0; j < right.size() && i + j < kLimbs; ++j) {
      const Tensor part = convert(in_float64(left[i], right[j]).values, DType::kInt64);
      if (!total) total = Tensor::zeros(DType::kInt64, part.dims());
      for (int64_t at = 0; at < part.size(); ++at) {
        int64_t& sum = total.mutable_data<int64_t>()[at];
        sum = wrapping_add(sum, wrapping_multiply(part.data<int64_t>()[at], int64_t{1} << (kLimbBits * (i + j))));
      }
    }
  }
  return total;
}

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
  if (peak > rounding.largest_sum) return std::numeric_limits<double>::infinity();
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
