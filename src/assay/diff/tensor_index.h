#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "assay/ir/graph.h"
#include "assay/ops/estimate.h"

namespace assay::diff {

struct Match {
  const Value* value;
  Tensor tensor;  // with its axes in the order that was asked for
  bool is_transposed = false;
};

struct MatchTolerance {
  double units;                 // in units of roundoff
  bool is_dequantized = false;  // the floats stand for quantised values, a few of which may have flipped
};

// The tensors that a model computes from its inputs, by the reference, to be looked up by their values.
class TensorIndex {
 public:
  // If the model fails halfway, the tensors computed until then are kept.
  TensorIndex(const Model& model, const TensorMap& feeds);

  // Empty for a constant, and for what was not reached.
  [[nodiscard]] Tensor tensor(const Value& value) const;

  // The last tensor that matches `wanted` within the tolerance, perhaps after a transpose.
  [[nodiscard]] std::optional<Match> find(const Estimate& wanted, const MatchTolerance& tolerance,
                                          const std::function<bool(const Value&)>& admits) const;

 private:
  struct Entry {
    Estimate estimate;
    double size;  // the mean magnitude
  };

  void add(const Value& value, const Estimate& estimate);

  std::unordered_map<const Value*, Entry> entries_;
  std::unordered_map<int64_t, std::vector<const Value*>> by_count_;
  size_t bytes_ = 0;
};

// The cosine between two tensors of one shape; else -1.
double cosine_similarity(const Tensor& a, const Tensor& b);

}  // namespace assay::diff
