#pragma once

#include <cstdint>

#include "assay/tensor/tensor.h"

namespace assay {

struct Statistics {
  int64_t finite = 0, nans = 0, infinities = 0;

  // These cover the finite values only.
  double min = 0, max = 0, mean = 0;
  double deviation = 0;
  int64_t zeros = 0;
};

// All zero for a tensor that holds no numbers.
Statistics statistics_of(const Tensor& tensor);

// Quicker than statistics_of().
bool is_all_finite(const Tensor& tensor);

// How many of the finite values lie in each of `bins` equal steps from `low` to `high`.
std::vector<int64_t> histogram_of(const Tensor& tensor, double low, double high, int64_t bins);

// How many values of an int32 tensor lie where a larger float ends up when it is cast or clamped. 0 for other types.
int64_t count_at_int32_limits(const Tensor& tensor);

// At most `most` indices below `size`, spread so that they follow no axis.
std::vector<int64_t> spread_indices(int64_t size, int64_t most);

}  // namespace assay
