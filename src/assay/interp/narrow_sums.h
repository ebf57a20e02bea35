#pragma once

#include "assay/interp/frame.h"
#include "assay/tensor/precision.h"

// Products whose terms an engine adds in 16 bits. Their error bars grow with the number of terms that are not zero.
namespace assay::interp {

// Where the terms of each sum lie in the node's data, which is its first input unless that is a weight.
struct NarrowSums {
  const Value* data = nullptr;
  const Value* weights = nullptr;

  // The data's shape is outer × groups × length × inner, and each sum runs along `length`.
  int64_t outer = 0, groups = 1, length = 0, inner = 0;
  int64_t places = 1;  // of a Conv's kernel

  [[nodiscard]] int64_t rows() const { return outer * inner; }
  [[nodiscard]] int64_t row_of(int64_t index) const {
    return index / (groups * length * inner) * inner + index % inner;
  }
};

// None unless the node is a MatMul, a Gemm, a ConvTranspose or a direct Conv, with a 16-bit accumulator.
std::optional<NarrowSums> narrow_sums_of(const Node& node, const Frame& frame, const Profile& profile);

// An input counts as sparse if at most one in so many terms of each sum is not zero.
inline constexpr int64_t kLeastSparsity = 8;

// For RoundingMode::share_of_terms. It is 1 unless the node has narrow sums and a sparse input.
double share_of_terms(const Node& node, const Frame& frame, const Profile& profile);

}  // namespace assay::interp
