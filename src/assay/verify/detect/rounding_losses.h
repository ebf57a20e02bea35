#pragma once

#include <unordered_map>

#include "assay/ir/graph.h"
#include "assay/ops/estimate.h"

namespace assay::verify {

// What rounding did to the taps that were right.
struct RoundingLosses {
  std::unordered_map<const Value*, Tensor> samples;  // of the engine's floats: see sample_of()
  int64_t elements = 0;                              // in all those taps
  double largest = 0;                                // the most that one node lost, as a share of its result's size
  const Node* coarsest = nullptr;                    // that node
  bool has_open_values = false;  // An operator left some open, so the engine may part from the reference there.

  void see(const Value& value, const Estimate& expected, const Tensor& got);
};

}  // namespace assay::verify
