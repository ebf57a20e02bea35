#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "assay/kernels/product.h"
#include "assay/ops/context.h"

namespace assay::ops {

// The variance that a sum of these terms has beyond the usual rule, which takes rounding errors as independent and
// partial sums as a random walk. Neither holds where terms are equal, or where the sum drifts and comes back.
double second_look_at_sum(std::span<const double> terms, const Rounding& rounding);

// Turns look(first index of a row) into a function of any index, which looks at each row once. The values of a row
// tend to fail together.
template <class Look>
auto once_per_row(int64_t length, Look look) {
  using Seen = std::unordered_map<int64_t, std::invoke_result_t<Look, int64_t>>;
  return [length, look = std::move(look), seen = std::make_shared<Seen>()](int64_t index) {
    const int64_t begin = index / length * length;
    const auto found = seen->find(begin);
    return found != seen->end() ? found->second : (*seen)[begin] = look(begin);
  };
}

// An operand of a product, with the same reader for its values and its variance.
kernels::Operand operand_of(const Estimate& source, const std::function<kernels::BlockReader(const Tensor&)>& reader);

// A batch of matrix products with error bars, in the shape `dims`; or as the node's first output.
Estimate dot(kernels::Product product, const Dims& dims, const Rounding& rounding);
Estimate dot(const EvalContext& c, kernels::Product product);

// A bilinear function of two integer tensors, modulo 2⁶⁴. `in_float64` is exact on pieces of 16 bits.
Tensor bilinear_on_integers(const Tensor& a, const Tensor& b,
                            const std::function<Estimate(const Estimate&, const Estimate&)>& in_float64);

}  // namespace assay::ops
