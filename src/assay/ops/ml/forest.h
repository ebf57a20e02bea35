#pragma once

#include <array>

#include "assay/ops/compose.h"

namespace assay::ops {

// Decision trees: each leads each sample to a leaf, whose weights go to some of the targets.
struct Forest {
  // The tests of a node, numbered as TreeEnsemble numbers them.
  enum Test : uint8_t { kAtMost, kBelow, kAtLeast, kAbove, kEqual, kUnequal, kMember, kLeaf };
  enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

  struct TreeNode {
    int64_t test = kLeaf;
    int64_t feature = 0;
    double split = 0;
    std::vector<double> members;
    bool takes_missing = false;
    std::array<int64_t, 2> next{};                    // where the test fails, and where it holds
    std::vector<std::pair<int64_t, double>> weights;  // of a leaf, each with its target
  };

  Dims roots;
  std::vector<TreeNode> nodes;

  // [samples, targets] in the type `dtype`, for the features [samples, features].
  [[nodiscard]] Item scores(EvalContext& c, const Item& features, int64_t targets, Aggregate how, DType dtype) const;
};

}  // namespace assay::ops
