#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/tensor/tensor.h"

namespace assay::compare {

// b agrees with a where |b − a| ≤ atol + rtol·|a|.
struct Tolerance {
  double rtol = 0, atol = 0;
};

struct Moments {
  double mean = 0, deviation = 0, min = 0, max = 0;  // of the finite values
  int64_t finite = 0, nans = 0;
};

struct Outlier {
  Dims position;
  std::string a, b;
};

// Counts the absolute errors in [low, high). The first bin is for 0, and the last may be for non-finite errors.
struct Bin {
  double low, high;
  int64_t count;
};

// How well the k largest values along the last axis agree.
struct TopK {
  int64_t k, rows;
  double first;    // the fraction of rows with the same argmax
  double overlap;  // the fraction of the top k indices that both have
};

// How two tensors of one shape differ, over the places where both are finite. Relative errors are divided by |a|.
struct Metrics {
  Moments a, b;
  double max_abs = 0, mean_abs = 0, max_rel = 0, mean_rel = 0;
  double max_ulps = 0, mean_ulps = 0;  // in the narrower type; for integers, a unit is 1
  double deviation = 0;                // of the differences
  double cosine = 1;
  int64_t outliers = 0;        // values outside the tolerance
  std::vector<Outlier> worst;  // a few of them
  std::vector<Bin> histogram;  // by powers of ten
  std::optional<TopK> top_k;
};

Metrics measure(const Tensor& a, const Tensor& b, const Tolerance& tolerance, int64_t k);

// Says why the two tensors' values, whatever their positions, cannot come from one distribution. Empty if they can.
std::string distributions_differ(const Tensor& a, const Tensor& b, const Metrics& metrics, const Tolerance& tolerance);

}  // namespace assay::compare
