#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "assay/ops/ml/forest.h"
#include "assay/ops/ml/scores.h"
#include "assay/tensor/elements.h"

// TreeEnsemble, and the classifier and regressor that it replaced.
namespace assay::ops {
namespace {

void require_one_length(std::initializer_list<size_t> sizes) {
  if (std::ranges::count(sizes, *sizes.begin()) != std::ssize(sizes))
    invalid_model("its lists of nodes or of leaves differ in length");
}

// Its leaves are listed apart, and come after the nodes here.
Forest read_ensemble(ShapeContext& c) {
  c.ignore("nodes_hitrates");
  const Dims features = c.integers("nodes_featureids");
  const Dims tests = integers_of(c.tensor("nodes_modes"));
  const Dims takes_missing = c.integers("nodes_missing_value_tracks_true", Dims(features.size()));
  const std::array next{c.integers("nodes_falsenodeids"), c.integers("nodes_truenodeids")};
  const std::array is_leaf{c.integers("nodes_falseleafs"), c.integers("nodes_trueleafs")};
  const std::vector<double> splits = numbers_of(c.tensor("nodes_splits"));
  const Dims targets = c.integers("leaf_targetids");
  const std::vector<double> weights = numbers_of(c.tensor("leaf_weights"));
  require_one_length({features.size(), tests.size(), takes_missing.size(), next[0].size(), next[1].size(),
                      is_leaf[0].size(), is_leaf[1].size(), splits.size()});
  require_one_length({targets.size(), weights.size()});
  // The sets follow each other, each ended by a NaN.
  const std::vector<double> members =
      c.has("membership_values") ? numbers_of(c.tensor("membership_values")) : std::vector<double>();
  Forest forest{.roots = c.integers("tree_roots")};
  for (size_t i = 0, at = 0; i < features.size(); ++i) {
    if (tests[i] < 0 || tests[i] >= Forest::kLeaf) invalid_model("a node cannot have the mode {}", tests[i]);
    Forest::TreeNode& node = forest.nodes.emplace_back(tests[i], features[i], splits[i]);
    node.takes_missing = takes_missing[i] != 0;
    for (const size_t side : {0, 1}) {
      const int64_t count = is_leaf[side][i] != 0 ? std::ssize(targets) : std::ssize(features);
      if (next[side][i] < 0 || next[side][i] >= count)
        invalid_model("it refers to entry {} of {}", next[side][i], count);
      node.next[side] = next[side][i] + (is_leaf[side][i] != 0 ? std::ssize(features) : 0);
    }
    if (node.test != Forest::kMember) continue;
    for (; at < members.size() && !std::isnan(members[at]); ++at) node.members.push_back(members[at]);
    ++at;
  }
  for (const auto [target, weight] : std::views::zip(targets, weights))
    forest.nodes.push_back({.weights = {{target, weight}}});
  return forest;
}

void infer_ensemble(ShapeContext& c) {
  c.require_float(0);
  c.require_rank(0, 2, 2);
  c.set_type(c.dtype(0), {c.shape(0)[0], c.integer("n_targets")});
  c.set_cost(c.shape(0)[0] * std::ssize(c.integers("tree_roots")));
}

void evaluate_ensemble(EvalContext& c) {
  const int64_t how = c.integer("aggregate_function", 1);
  const int64_t transform = c.integer("post_transform", 0);
  if (how < 0 || how > 3) invalid_model("aggregate_function cannot be {}", how);
  if (transform < 0 || transform > 2) unsupported("the reference has only softmax and the logistic function after it");
  Composer k(c);
  const Item scores =
      read_ensemble(c).scores(c, k.input(0), c.output_dims()[1], static_cast<Forest::Aggregate>(how), c.dtype(0));
  k.set_output(k(std::array{"Identity", "Softmax", "Sigmoid"}[transform], {scores}));
}

// The attribute of that name, or its twin that holds a tensor.
std::vector<double> floats_or_tensor(ShapeContext& c, const std::string& name) {
  const std::vector<float> listed = c.has(name) ? c.numbers(name) : std::vector<float>();
  if (c.has(name + "_as_tensor")) return numbers_of(c.tensor(name + "_as_tensor"));
  return {std::from_range, listed};
}

// Nodes are known by their tree and their number in it. `role` is "class" or "target", and starts the names of the
// lists of weights.
Forest read_classic(ShapeContext& c, const std::string& role) {
  constexpr std::array kTests{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                              "BRANCH_EQ",  "BRANCH_NEQ", "",           "LEAF"};
  floats_or_tensor(c, "nodes_hitrates");
  const Dims trees = c.integers("nodes_treeids");
  const Dims numbers = c.integers("nodes_nodeids");
  const Dims features = c.integers("nodes_featureids");
  const std::vector<std::string> tests = c.strings("nodes_modes");
  const std::array next{c.integers("nodes_falsenodeids"), c.integers("nodes_truenodeids")};
  const std::vector<double> splits = floats_or_tensor(c, "nodes_values");
  Dims takes_missing = c.integers("nodes_missing_value_tracks_true", Dims{});
  takes_missing.resize(trees.size());
  require_one_length(
      {trees.size(), numbers.size(), features.size(), tests.size(), next[0].size(), next[1].size(), splits.size()});
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  for (int64_t i = 0; i < std::ssize(trees); ++i) places[{trees[i], numbers[i]}] = i;
  const auto place_of = [&](int64_t tree, int64_t number) {
    const auto found = places.find({tree, number});
    if (found == places.end()) invalid_model("its tree {} has no node {}", tree, number);
    return found->second;
  };
  Forest forest;
  std::set<int64_t> rooted;
  for (int64_t i = 0; i < std::ssize(trees); ++i) {
    if (rooted.insert(trees[i]).second) forest.roots.push_back(i);
    const auto* test = std::ranges::find(kTests, tests[i]);
    if (test == kTests.end() || tests[i].empty()) invalid_model("a node cannot have the mode \"{}\"", tests[i]);
    Forest::TreeNode& node = forest.nodes.emplace_back(test - kTests.begin(), features[i], splits[i]);
    node.takes_missing = takes_missing[i] != 0;
    if (node.test != Forest::kLeaf) node.next = {place_of(trees[i], next[0][i]), place_of(trees[i], next[1][i])};
  }
  const Dims leaf_trees = c.integers(role + "_treeids");
  const Dims leaves = c.integers(role + "_nodeids");
  const Dims targets = c.integers(role + "_ids");
  const std::vector<double> weights = floats_or_tensor(c, role + "_weights");
  require_one_length({leaf_trees.size(), leaves.size(), targets.size(), weights.size()});
  for (const auto [tree, leaf, target, weight] : std::views::zip(leaf_trees, leaves, targets, weights))
    forest.nodes[place_of(tree, leaf)].weights.emplace_back(target, weight);
  return forest;
}

// With the base values added. Features of float64 are compared as they are.
Item classic_scores(EvalContext& c, const Forest& forest, int64_t targets, Forest::Aggregate how) {
  Composer k(c);
  const Dims& dims = c.dims(0);
  const Item x = Composer::reshape(k.input(0), {dims.size() > 1 ? dims[0] : 1, dims.back()});
  Item sums = forest.scores(c, x, targets, how, DType::kFloat32);
  const std::vector<double> base = floats_or_tensor(c, "base_values");
  if (base.empty()) return sums;
  if (std::ssize(base) != targets)
    unsupported("it has {} for {}", counted(std::ssize(base), "base value"), counted(targets, "score"));
  return k("Add", {sums, Item(tensor_of(DType::kFloat32, {targets}, base))});
}

Dim samples_of(ShapeContext& c) {
  c.require_rank(0, 1, 2);
  if (!is_numeric(c.dtype(0))) invalid_model("its input must hold numbers");
  return c.rank(0) > 1 ? c.shape(0)[0] : 1;
}

void infer_tree_regressor(ShapeContext& c) { c.set_type(DType::kFloat32, {samples_of(c), c.integer("n_targets")}); }

void evaluate_tree_regressor(EvalContext& c) {
  using enum Forest::Aggregate;
  const std::map<std::string, Forest::Aggregate> ways{
      {"SUM", kSum}, {"AVERAGE", kAverage}, {"MIN", kMin}, {"MAX", kMax}};
  const auto how = ways.at(c.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  Composer k(c);
  c.set_output(post_transformed(k, classic_scores(c, read_classic(c, "target"), c.output_dims()[1], how)).estimate);
}

void infer_tree_classifier(ShapeContext& c) {
  const Tensor labels = class_labels(c, "classlabels_int64s");
  c.set_type(labels.dtype(), {samples_of(c)});
  c.set_type(DType::kFloat32, {samples_of(c), labels.size()}, 1);
}

// With two classes, converters give weights to one alone. Their sum is then the second class's probability if no weight
// is negative and no transform follows, and else its score against the first.
void evaluate_tree_classifier(EvalContext& c) {
  Composer k(c);
  const Tensor labels = class_labels(c, "classlabels_int64s");
  Forest forest = read_classic(c, "class");
  const bool has_one_score = labels.size() == 2 && std::set(std::from_range, c.integers("class_ids")).size() == 1;
  bool is_probability = c.string("post_transform", "NONE") == "NONE";
  for (Forest::TreeNode& node : forest.nodes) {
    for (auto& [target, weight] : node.weights) {
      if (has_one_score) target = 0;
      is_probability &= weight >= 0;
    }
  }
  Item scores = classic_scores(c, forest, has_one_score ? 1 : labels.size(), Forest::Aggregate::kSum);
  if (has_one_score) {
    const Item first = k("Sub", {Composer::number(scores, is_probability ? 1 : 0), scores});
    scores = k("Concat", {first, scores}, {with("axis", 1)});
  }
  set_best_labels(c, scores.estimate, labels);
  c.set_output(post_transformed(k, scores).estimate, 1);
}

const Register kTreesOps{
    Kind::kCompute,
    {
        {.name = "ai.onnx.ml.TreeEnsemble", .since = 5, .infer = infer_ensemble, .evaluate = evaluate_ensemble},
        {.name = "ai.onnx.ml.TreeEnsembleRegressor",
         .infer = infer_tree_regressor,
         .evaluate = evaluate_tree_regressor},
        {.name = "ai.onnx.ml.TreeEnsembleClassifier",
         .infer = infer_tree_classifier,
         .evaluate = evaluate_tree_classifier},
    }};

}  // namespace
}  // namespace assay::ops
