#include "assay/ops/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "assay/ops/mapping.h"

namespace assay::ops {
namespace {

size_t entry_within(int64_t index, size_t size) {
  if (index < 0 || std::cmp_greater_equal(index, size)) invalid_model("it refers to entry {} of {}", index, size);
  return index;
}

const Forest::TreeNode& leaf_from(const Forest& forest, int64_t root, const Vec& sample) {
  int64_t at = root;
  for (size_t steps = 0; steps <= forest.nodes.size(); ++steps) {
    const Forest::TreeNode& node = forest.nodes[entry_within(at, forest.nodes.size())];
    if (node.test == Forest::kLeaf) return node;
    const double x = sample.values()[entry_within(node.feature, sample.size())];
    const double split = node.split;
    const std::array outcomes{x <= split,
                              (x < split),
                              x >= split,
                              (x > split),
                              x == split,
                              x != split,
                              std::ranges::contains(node.members, x)};
    const bool holds = outcomes[entry_within(node.test, outcomes.size())] || (std::isnan(x) && node.takes_missing);
    at = node.next[holds ? 1 : 0];
  }
  invalid_model("one of its trees has a cycle");
}

Approx aggregated(const Approx& weights, Forest::Aggregate how, int64_t trees) {
  using enum Forest::Aggregate;
  if (how == kAverage || how == kSum) return sum(weights) / static_cast<double>(how == kAverage ? trees : 1);
  if (weights.value.size() == 0) return 0;
  return how == kMax ? largest(weights) : -largest(-weights);
}

}  // namespace

Item Forest::scores(EvalContext& c, const Item& features, int64_t targets, Aggregate how, DType dtype) const {
  if (c.input(0).variance) c.leave_unjudged("it branches on floats that the engine does not show");
  const Rounding rounding = c.rounding(dtype);
  const Tensor& x = features.estimate.values;
  const int64_t width = x.dims()[1];
  return Item(map_rows(dtype, {x.dims()[0], targets}, targets, 16 * std::ssize(roots), [&](int64_t begin) {
    const Vec sample = Vec::read(x, begin / targets * width, width);
    std::vector<std::vector<double>> reached(targets);
    for (const int64_t root : roots) {
      for (const auto& [target, weight] : leaf_from(*this, root, sample).weights)
        reached[entry_within(target, reached.size())].push_back(weight);
    }
    Approx row(Vec::uninitialized(targets), Vec::uninitialized(targets), nullptr);
    for (int64_t i = 0; i < targets; ++i) {
      const Approx y =
          aggregated({Vec::view(reached[i]), 0, rounding.is_exact() ? nullptr : &rounding}, how, std::ssize(roots));
      row.value.mutable_values()[i] = y.value[0];
      row.variance.mutable_values()[i] = y.variance[0];
    }
    if (rounding.is_exact()) row.variance = 0;
    return row;
  }));
}

}  // namespace assay::ops
