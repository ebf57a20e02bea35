#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "assay/ops/compose.h"
#include "assay/ops/mapping.h"
#include "assay/tensor/elements.h"

// TreeEnsemble: each tree leads each sample to a leaf, whose weight goes to one of the targets.
namespace assay::ops {
namespace {

class Forest {
 public:
  explicit Forest(EvalContext& c)
      : roots_(c.integers("tree_roots")),
        features_(c.integers("nodes_featureids")),
        modes_(integers_of(c.tensor("nodes_modes"))),
        takes_missing_(c.integers("nodes_missing_value_tracks_true", Dims(features_.size()))),
        next_{c.integers("nodes_falsenodeids"), c.integers("nodes_truenodeids")},
        is_leaf_{c.integers("nodes_falseleafs"), c.integers("nodes_trueleafs")},
        targets_(c.integers("leaf_targetids")),
        splits_(numbers_of(c.tensor("nodes_splits"))),
        weights_(numbers_of(c.tensor("leaf_weights"))),
        members_(features_.size()) {
    c.ignore("nodes_hitrates");
    const std::array sizes{modes_.size(),      takes_missing_.size(), next_[0].size(), next_[1].size(),
                           is_leaf_[0].size(), is_leaf_[1].size(),    splits_.size()};
    if (std::ranges::count(sizes, features_.size()) != std::ssize(sizes) || targets_.size() != weights_.size()) {
      invalid_model("its lists of nodes or of leaves differ in length");
    }
    // The sets follow each other, each ended by a NaN.
    const std::vector<double> all =
        c.has("membership_values") ? numbers_of(c.tensor("membership_values")) : std::vector<double>();
    for (size_t node = 0, at = 0; node < modes_.size(); ++node) {
      if (modes_[node] != kMember) continue;
      for (; at < all.size() && !std::isnan(all[at]); ++at) members_[node].push_back(all[at]);
      ++at;
    }
  }

  [[nodiscard]] int64_t trees() const { return std::ssize(roots_); }

  // For each target, the weights of the leaves that a sample reaches.
  [[nodiscard]] std::vector<std::vector<double>> reach(const Vec& sample, int64_t target_count) const {
    std::vector<std::vector<double>> reached(target_count);
    for (const int64_t root : roots_) {
      const size_t leaf = within(leaf_from(root, sample), targets_.size());
      reached[within(targets_[leaf], reached.size())].push_back(weights_[leaf]);
    }
    return reached;
  }

 private:
  static constexpr int64_t kMember = 6;

  static size_t within(int64_t index, size_t size) {
    if (index < 0 || std::cmp_greater_equal(index, size)) invalid_model("it refers to entry {} of {}", index, size);
    return index;
  }

  [[nodiscard]] int64_t leaf_from(int64_t root, const Vec& sample) const {
    size_t node = within(root, features_.size());
    for (size_t steps = 0; steps < features_.size(); ++steps) {
      const double x = sample.values()[within(features_[node], sample.size())];
      const double split = splits_[node];
      const std::array outcomes{x <= split, x<split, x >= split, x> split, x == split, x != split,
                                std::ranges::contains(members_[node], x)};
      const bool holds =
          outcomes[within(modes_[node], outcomes.size())] || (std::isnan(x) && takes_missing_[node] != 0);
      const size_t side = holds ? 1 : 0;
      if (is_leaf_[side][node] != 0) return next_[side][node];
      node = within(next_[side][node], features_.size());
    }
    invalid_model("one of its trees has a cycle");
  }

  Dims roots_, features_, modes_, takes_missing_;
  std::array<Dims, 2> next_, is_leaf_;  // where the test fails, and where it holds
  Dims targets_;
  std::vector<double> splits_, weights_;
  std::vector<std::vector<double>> members_;
};

void infer(ShapeContext& c) {
  c.require_float(0);
  c.require_rank(0, 2, 2);
  c.set_type(c.dtype(0), {c.shape(0)[0], c.integer("n_targets")});
  c.set_cost(c.shape(0)[0] * std::ssize(c.integers("tree_roots")));
}

enum Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

Approx aggregated(const Approx& weights, int64_t how, int64_t trees) {
  if (how == kAverage || how == kSum) return sum(weights) / static_cast<double>(how == kAverage ? trees : 1);
  if (weights.value.size() == 0) return 0;
  return how == kMax ? largest(weights) : -largest(-weights);
}

void evaluate(EvalContext& c) {
  if (c.input(0).variance) c.leave_unjudged("it branches on floats that the engine does not show");
  const Forest forest(c);
  const int64_t how = c.integer("aggregate_function", kSum);
  const int64_t transform = c.integer("post_transform", 0);
  if (how < kAverage || how > kMax) invalid_model("aggregate_function cannot be {}", how);
  if (transform < 0 || transform > 2) unsupported("the reference has only softmax and the logistic function after it");
  const Rounding rounding = c.rounding();
  const int64_t features = c.dims(0)[1];
  const int64_t targets = c.output_dims()[1];
  const Item scores(map_rows(c.dtype(0), c.output_dims(), targets, 16 * forest.trees(), [&](int64_t begin) {
    const auto reached = forest.reach(Vec::read(c.input(0).values, begin / targets * features, features), targets);
    Approx row(Vec::uninitialized(targets), Vec::uninitialized(targets), nullptr);
    for (int64_t i = 0; i < targets; ++i) {
      const Approx y =
          aggregated({Vec::view(reached[i]), 0, rounding.is_exact() ? nullptr : &rounding}, how, forest.trees());
      row.value.mutable_values()[i] = y.value[0];
      row.variance.mutable_values()[i] = y.variance[0];
    }
    if (rounding.is_exact()) row.variance = 0;
    return row;
  }));
  Composer k(c);
  k.set_output(k(std::array{"Identity", "Softmax", "Sigmoid"}[transform], {scores}));
}

const Register kTreesOps{Kind::kCompute,
                         {{.name = "ai.onnx.ml.TreeEnsemble", .since = 5, .infer = infer, .evaluate = evaluate}}};

}  // namespace
}  // namespace assay::ops
