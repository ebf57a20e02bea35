#include "assay/base/coverage.h"

#include "assay/engines/runner.h"
#include "assay/ir/scopes.h"
#include "assay/verify/windows.h"
#include "unit/support.h"

namespace assay::test {
namespace {

using State = Coverage::State;
constexpr auto kNode = Coverage::Subject::kNode;

Verdict verdict_after(std::initializer_list<State> samples) {
  Coverage coverage;
  for (const State state : samples) coverage.record(kNode, "a", state);
  return coverage.verdict();
}

TEST(Coverage, OnlyAVacuousEntryGivesWayToEvidence) {
  EXPECT_EQ(verdict_after({State::kVacuous}), Verdict::kIncomplete);
  EXPECT_EQ(verdict_after({State::kVacuous, State::kRight}), Verdict::kOk);
  EXPECT_EQ(verdict_after({State::kRight, State::kVacuous}), Verdict::kOk);
  EXPECT_EQ(verdict_after({State::kNotJudged, State::kRight}), Verdict::kIncomplete);
  EXPECT_EQ(verdict_after({State::kRight, State::kNotJudged}), Verdict::kIncomplete);
}

TEST(Coverage, AnAcceptedGapExcusesNoOther) {
  Coverage coverage;
  for (const char* node : {"a", "b"}) coverage.record(kNode, node, State::kNotJudged);
  coverage.enter({.rule = Rule::kNodeNotJudged, .severity = Severity::kNote, .nodes = {"a"}, .is_accepted = true});
  EXPECT_FALSE(coverage.is_excused());
  coverage.enter({.rule = Rule::kNodeNotJudged, .severity = Severity::kNote, .nodes = {"b"}, .is_accepted = true});
  EXPECT_TRUE(coverage.is_excused());
  coverage.enter({.rule = Rule::kDumpLayout, .severity = Severity::kWarning});
  EXPECT_FALSE(coverage.is_excused());
  coverage.enter({.rule = Rule::kInputDiffers, .tensor = "x"});
  EXPECT_EQ(coverage.verdict(), Verdict::kWrong);
}

// Gives its input back, and crashes if there is none.
struct Echo : engines::Engine, engines::Session {
  explicit Echo(int& counter) : loads(counter) {}

  std::unique_ptr<engines::Session> load(const Model& /*model*/) override {
    ++loads;
    return std::make_unique<Echo>(loads);
  }

  std::vector<Tensor> run(const TensorMap& feeds) override {
    if (feeds.empty()) throw engines::EngineFailure(engines::EngineFailure::Kind::kCrash, "it crashed", "");
    return {feeds.at("x")};
  }

  int& loads;
};

TEST(Runner, ACrashIsAValueAndCostsOneRestart) {
  const Model model = parse("g (float[2] x) => (float[2] y) { y = Identity(x) }");
  const TensorMap feeds{{"x", normal({2}, 1)}};
  int loads = 0;
  int starts = 0;
  engines::Runner runner([&] { return ++starts, std::make_shared<Echo>(loads); }, {.restarts = 1});
  EXPECT_TRUE(runner.run(model, {}).error().is_fatal());
  EXPECT_TRUE(runner.run(model, feeds).has_value());
  EXPECT_FALSE(runner.final_failure().has_value());
  EXPECT_FALSE(runner.run(model, {}).has_value());
  EXPECT_FALSE(runner.run(model, feeds).has_value());
  EXPECT_TRUE(runner.final_failure().has_value());
  EXPECT_EQ(starts, 2);
}

TEST(Runner, ASessionStaysLoadedWithinTheBudget) {
  const Model model = parse("g (float[2] x) => (float[2] y) { y = Identity(x) }");
  for (const auto& [budget, expected] : {std::pair<size_t, int>(0, 3), {SIZE_MAX / 2, 1}}) {
    int loads = 0;
    engines::Runner runner([&] { return std::make_shared<Echo>(loads); }, {.sessions = budget});
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(runner.run(model, {{"x", normal({2}, i)}}).has_value());
    EXPECT_EQ(loads, expected);
  }
}

TEST(Scopes, ABodyIsWalkedBetweenTheHooksOfItsGraph) {
  const Model model = parse(R"(g (bool c, float x) => (float y) {
    y = If(c) <then_branch = a () => (float t) { t = Neg(x) }, else_branch = b () => (float e) { e = Abs(x) }> })");
  std::vector<std::string> steps;
  for_each_scope(
      *model.graph, [&](const Scope& scope) { steps.push_back("+" + scope.path()); },
      [&](const Scope& scope) { steps.push_back("-" + scope.graph.name); });
  EXPECT_THAT(steps, ElementsAre("+", "+y/then_branch/", "-a", "+y/else_branch/", "-b", "-g"));
}

// For a chain of layers with weights of that width, how many each window holds. Each run with two must lie in one.
std::vector<int64_t> weights_in_windows(int layers, int64_t width) {
  std::string body;
  for (int i = 0; i < layers; ++i) body += text(" m{0} = MatMul(v{0}, w) v{1} = Relu(m{0})", i, i + 1);
  const Model model =
      parse(text("g (float[1,{0}] v0) => (float[1,{0}] v{1}) <float[1] w = {{0}}> {{{2}}}", width, layers, body));
  model.graph->weights.at(0)->weight.tensor = Tensor::zeros(DType::kFloat32, {width, width});
  const std::vector<Group> windows = verify::plan_windows(model);
  const std::vector<Node*>& nodes = model.graph->nodes();
  for (size_t relu = 1; relu + 4 < nodes.size(); relu += 2) {
    EXPECT_TRUE(std::ranges::any_of(windows, [&](const Group& window) {
      return std::ranges::contains(window, nodes[relu]) && std::ranges::contains(window, nodes[relu + 4]);
    })) << relu;
  }
  std::vector<int64_t> counts;
  counts.reserve(windows.size());
  for (const Group& window : windows) counts.push_back(std::ranges::count(window, "MatMul", &Node::op_type));
  return counts;
}

TEST(Windows, EachRunWithTwoLargeWeightsLiesInOneAndFewWeightsAreLoadedTwice) {
  constexpr int kLayers = 60;
  EXPECT_LE(std::ranges::fold_left(weights_in_windows(kLayers, 256), int64_t{0}, std::plus{}), kLayers * 1.1);
}

TEST(Windows, OneHoldsNoMoreHeavyWeightsThanAFusionNeeds) {
  EXPECT_THAT(weights_in_windows(5, 6000), ElementsAre(2, 2, 2, 2));
}

}  // namespace
}  // namespace assay::test
