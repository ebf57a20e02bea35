#pragma once

#include <expected>
#include <optional>

#include "assay/base/error.h"
#include "assay/ir/graph.h"
#include "assay/ops/rounding_mode.h"

namespace assay::numerics {

// The reference's own outputs for a sample, or else why it has none.
using Truth = std::expected<std::vector<Estimate>, Error>;

// Runs of the reference through the whole model on one sample. Each is made when it is first needed.
class Baseline {
 public:
  // `truth` may outlive this, and so serve the next engine.
  Baseline(const Model& model, const TensorMap& feeds, const Profile& profile, std::optional<Truth>& truth)
      : model_(model), feeds_(feeds), profile_(profile), truth_(truth) {}

  [[nodiscard]] const TensorMap& feeds() const { return feeds_; }
  [[nodiscard]] const Profile& profile() const { return profile_; }
  const Truth& truth();

  // Widens the bars of an output to cover a run with rounding noise. Runs are numbered from 0, and asked for in order.
  void widen_by_noise(Estimate& expected, size_t output, size_t run);

 private:
  const Model& model_;
  const TensorMap& feeds_;
  const Profile& profile_;
  std::optional<Truth>& truth_;
  std::vector<std::vector<Estimate>> noisy_;
};

}  // namespace assay::numerics
