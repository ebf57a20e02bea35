#pragma once

#include "assay/base/finding.h"
#include "assay/inputs/samples.h"
#include "assay/ir/graph.h"

namespace assay::conversion {

struct Narrowed {
  struct Kept {
    std::string node;
    std::string reason;  // "positions", "overflow" or "accuracy"
  };

  DType half = DType::kFloat16;
  Model model;
  int64_t nodes = 0;  // that are in the narrow type
  std::vector<Kept> kept;
  std::vector<std::string> limited;  // constants that were brought into its range
  // The worst output's root-mean-square error over its own, as `sim` gives it on the samples.
  double error = 0, budget = 0;
  std::vector<std::string> samples;
  int64_t unused_samples = 0;  // each has the shapes of one that was used
};

// The model in a 16-bit type, but for the nodes that compute positions or overflow there, and as few others as are
// found to keep the error within the budget. A budget of 0 is the type's usual one.
Narrowed narrowed(const Model& model, DType half, double budget, std::span<const inputs::Sample> samples);

}  // namespace assay::conversion
