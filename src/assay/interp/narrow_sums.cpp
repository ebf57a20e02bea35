#include "assay/interp/narrow_sums.h"

#include <algorithm>

#include "assay/base/parallel.h"
#include "assay/tensor/elements.h"

namespace assay::interp {

std::optional<NarrowSums> narrow_sums_of(const Node& node, const Frame& frame, const Profile& profile) {
  const bool is_conv = node.is("Conv");
  if (!(is_conv || node.is("Gemm") || node.is("MatMul")) || node.inputs().size() < 2 || node.inputs()[0] == nullptr ||
      node.inputs()[1] == nullptr)
    return std::nullopt;
  const Estimate x = frame.get(*node.inputs()[0]);
  const Arithmetic own = profile.arithmetic_of(node.op_type, x.dtype);
  if (own.accumulator.unit_roundoff() < format_of(DType::kFloat16).unit_roundoff() || own.winograd > 0 ||
      !is_float(x.dtype) || x.dtype == DType::kFloat64 || node.integer_or("group", 1) != 1)
    return std::nullopt;
  const Tensor weights = frame.get(*node.inputs()[1]).values;
  if (!x.values.is_array() || !weights.is_array() || x.values.size() == 0) return std::nullopt;
  const int64_t rank = x.values.rank();
  if (rank < (is_conv ? 3 : 1) || (is_conv && weights.rank() != rank)) return std::nullopt;
  int64_t axis = is_conv ? 1 : rank - 1;
  if (node.integer_or("transA", 0) != 0) axis = 0;
  return NarrowSums{count_of(x.dims(), 0, axis), x.dims()[axis], count_of(x.dims(), axis + 1, rank),
                    is_conv ? count_of(weights.dims(), 2, rank) : 1};
}

double share_of_terms(const Node& node, const Frame& frame, const Profile& profile) {
  const std::optional<NarrowSums> sums = narrow_sums_of(node, frame, profile);
  if (!sums) return 1;
  const Tensor x = frame.get(*node.inputs()[0]).values;
  int64_t most = 1;
  for (int64_t row = 0; row < sums->outer * sums->inner; ++row) {
    const int64_t first = row / sums->inner * sums->length * sums->inner + row % sums->inner;
    int64_t terms = 0;
    for (int64_t k = 0; k < sums->length; ++k) terms += number_at(x, first + k * sums->inner) != 0 ? 1 : 0;
    most = std::max(most, terms);
    if (most > ceil_div(sums->length, kLeastSparsity)) return 1;
  }
  return static_cast<double>(most) / static_cast<double>(sums->length);
}

}  // namespace assay::interp
