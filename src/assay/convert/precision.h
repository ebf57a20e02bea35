#pragma once

#include "assay/base/finding.h"
#include "assay/inputs/samples.h"
#include "assay/ir/graph.h"
#include "assay/metrics/judge.h"

namespace assay::conversion {

struct Narrowed {
  struct Kept {
    std::string node;
    std::string
        reason;  // "decoding", "positions", "overflow", "accuracy", or "untried" in a branch that no sample took
  };

  DType half = DType::kFloat16;
  Model model;
  int64_t nodes = 0;  // how many nodes are in the 16-bit type
  std::vector<Kept> kept;
  std::vector<std::string> limited;  // constants that were brought into its range
  // The largest relative RMS error of any output, as the `sim` engine computes it on the samples. A detector's is taken
  // before its boxes are decoded. With a scorer it is the share of the score that is lost.
  double error = 0, budget = 0;
  std::vector<std::string> samples;
  int64_t unused_samples = 0;  // each has the shapes of one that was used
};

// Converts the model to a 16-bit type. Nodes that compute positions or would overflow stay in float32, and so do as few
// others as keep the error within the budget. A budget of 0 selects the type's default. `finish` makes
// a last change to the result, whose error counts too.
Narrowed narrowed(const Model& model, DType half, double budget, std::span<const inputs::Sample> samples,
                  const metrics::Scorer& scorer = {}, const std::function<Model(const Model&)>& finish = {});

}  // namespace assay::conversion
