#include "assay/interp/narrow_sums.h"

#include <algorithm>

#include "assay/base/parallel.h"
#include "assay/tensor/elements.h"

namespace assay::interp {

std::optional<NarrowSums> narrow_sums_of(const Node& node, const Frame& frame, const Profile& profile) {
  const bool is_conv = node.is("Conv") || node.is("ConvTranspose");
  if (!(is_conv || node.is("Gemm") || node.is("MatMul")) || node.inputs().size() < 2 || node.inputs()[0] == nullptr ||
      node.inputs()[1] == nullptr)
    return std::nullopt;
  const bool is_second = !is_conv && node.inputs()[0]->constant() != nullptr;
  NarrowSums sums{.data = node.inputs()[is_second ? 1 : 0], .weights = node.inputs()[is_second ? 0 : 1]};
  const Estimate x = frame.get(*sums.data);
  const Arithmetic own = profile.arithmetic_of(node.op_type, x.dtype);
  if (own.accumulator.unit_roundoff() < format_of(DType::kFloat16).unit_roundoff() || own.winograd > 0 ||
      !is_float(x.dtype) || x.dtype == DType::kFloat64)
    return std::nullopt;
  const Tensor weights = frame.get(*sums.weights).values;
  if (!x.values.is_array() || !weights.is_array() || x.values.size() == 0 || weights.size() == 0) return std::nullopt;
  const int64_t rank = x.values.rank();
  if (rank < (is_conv ? 3 : 1) || (is_conv && weights.rank() != rank)) return std::nullopt;
  const bool is_transposed = node.integer_or(is_second ? "transB" : "transA", 0) != 0;
  const int64_t axis = is_conv ? 1 : std::max<int64_t>(rank - (is_second != is_transposed ? 2 : 1), 0);
  const int64_t groups = node.integer_or("group", 1);
  if (groups < 1 || x.dims()[axis] % groups != 0) return std::nullopt;
  sums.outer = count_of(x.dims(), 0, axis);
  sums.groups = groups;
  sums.length = x.dims()[axis] / groups;
  sums.inner = count_of(x.dims(), axis + 1, rank);
  sums.places = is_conv ? count_of(weights.dims(), 2, rank) : 1;
  return sums;
}

double share_of_terms(const Node& node, const Frame& frame, const Profile& profile) {
  const std::optional<NarrowSums> sums = narrow_sums_of(node, frame, profile);
  if (!sums) return 1;
  const Tensor x = frame.get(*sums->data).values;
  int64_t most = 1;
  for (int64_t row = 0; row < sums->rows() * sums->groups; ++row) {
    const int64_t first = row / sums->inner * sums->length * sums->inner + row % sums->inner;
    int64_t terms = 0;
    for (int64_t k = 0; k < sums->length; ++k) terms += number_at(x, first + k * sums->inner) != 0 ? 1 : 0;
    most = std::max(most, terms);
    if (most > ceil_div(sums->length, kLeastSparsity)) return 1;
  }
  return static_cast<double>(most) / static_cast<double>(sums->length);
}

}  // namespace assay::interp
