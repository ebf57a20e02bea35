#include "assay/interp/evaluate.h"
#include "assay/interp/frame.h"
#include "assay/interp/reference.h"
#include "assay/verify/deployed.h"
#include "unit/support.h"

namespace assay::test {
namespace {

using verify::Deployed;

// Rounds each node's result to float32. It applies `gain` at the node `culprit`, always or only where it can fuse:
// where that node's output is not an output of the model.
class FakeEngine : public engines::Engine {
 public:
  std::string culprit;
  double gain = 1;
  bool only_when_fused = false;
  size_t most_nodes_loaded = 0;

  [[nodiscard]] const engines::Info& info() const override { return info_; }

  std::unique_ptr<engines::Session> load(const Model& model) override {
    most_nodes_loaded = std::max(most_nodes_loaded, model.graph->nodes().size());
    return std::make_unique<Loaded>(*this, model);
  }

 private:
  struct Loaded : engines::Session {
    Loaded(const FakeEngine& owner, Model loaded) : engine(owner), model(std::move(loaded)) {}

    std::vector<Tensor> run(const TensorMap& feeds) override {
      interp::Frame frame(*model.graph, feeds);
      for (const Node* node : model.graph->nodes()) {
        Estimate y = interp::evaluate(*node, frame, {model}).at(0);
        const bool is_fused = !std::ranges::contains(model.graph->outputs, node->outputs()[0]);
        if (node->label == engine.culprit && (is_fused || !engine.only_when_fused)) {
          std::vector<double> values = numbers_of(y.values);
          for (double& value : values) value *= engine.gain;
          y.values = floats(y.dims(), values);
        }
        // Fusing skips a rounding, so the outputs differ from the tapped ones in their last bits.
        frame.finish(*node, {is_fused ? y : Estimate(y.rounded())});
      }
      std::vector<Tensor> outputs;
      for (const Value* output : model.graph->outputs) outputs.push_back(frame.get(*output).rounded());
      return outputs;
    }

    const FakeEngine& engine;
    Model model;
  };

  engines::Info info_;
};

struct Outcome {
  std::vector<std::string> findings;  // "rule node,node"
  Deployed deployed;
  size_t unjudged;
};

Outcome verify_on(FakeEngine& engine, const Model& model, const Model& engine_model, size_t budget = SIZE_MAX) {
  const TensorMap feeds{{"x", normal({16, 64}, 1)}, {"w", normal({64, 64}, 2, 0, 0.125)}};
  verify::Reproducers none(model, "");
  verify::Trial trial{.model = model, .engine_model = engine_model, .engine = engine, .reproducers = none};
  const verify::TappedRun tapped = judge_nodes(trial, feeds, budget);
  const size_t tapped_nodes = engine.most_nodes_loaded;
  const TensorMap outputs{{"y", engine.load(engine_model)->run(feeds).at(0)}};
  engine.most_nodes_loaded = tapped_nodes;
  Outcome outcome{.deployed = judge_deployed(trial, feeds, outputs, interp::run_reference(model, feeds), tapped),
                  .unjudged = trial.unjudged_nodes.size()};
  for (const Finding& finding : trial.findings)
    outcome.findings.push_back(finding.rule + " " + join(finding.nodes, ","));
  return outcome;
}

Model with_body(const std::string& body) {
  return parse("g (float[16,64] x, float[64,64] w) => (float[16,64] y) {" + body + "}");
}

const Model& chain() {
  static const Model kChain = with_body("a = MatMul(x, w) b = Tanh(a) c = MatMul(b, w) d = Add(c, x) y = Softmax(d)");
  return kChain;
}

TEST(Verify, AnHonestEngineIsRightNodeByNodeAndAsDeployed) {
  FakeEngine engine;
  const Outcome outcome = verify_on(engine, chain(), chain());
  EXPECT_THAT(outcome.findings, IsEmpty());
  EXPECT_EQ(outcome.deployed, Deployed::kWithinRounding);
  EXPECT_EQ(outcome.unjudged, 0);
}

TEST(Verify, AFaultOfAnySizeIsReportedOnceAndAtItsNode) {
  for (const double gain : {1.00002, 1.01, -3.0}) {
    FakeEngine engine;
    engine.culprit = "a";
    engine.gain = gain;
    EXPECT_THAT(verify_on(engine, chain(), chain()).findings, ElementsAre("wrong-node a")) << gain;
  }
}

TEST(Verify, ASmallFaultThatTapsHideIsSeenAtTheOutputs) {
  FakeEngine engine;
  engine.culprit = "c";
  engine.gain = 1.0001;
  engine.only_when_fused = true;
  const Outcome outcome = verify_on(engine, chain(), chain());
  EXPECT_THAT(outcome.findings, ElementsAre("wrong-output "));
  EXPECT_EQ(outcome.deployed, Deployed::kWrong);
}

TEST(Verify, ASmallBudgetCutsTheModelUpAndFindsTheSame) {
  FakeEngine engine;
  engine.culprit = "d";
  engine.gain = 1.00001;
  EXPECT_THAT(verify_on(engine, chain(), chain(), 0).findings, ElementsAre("wrong-node d"));
  EXPECT_EQ(engine.most_nodes_loaded, 1);
}

TEST(Verify, NodesBetweenTwoTapsAreJudgedAsAGroup) {
  const Model renamed = with_body("a = MatMul(x, w) p = Tanh(a) c = MatMul(p, w) d = Add(c, x) y = Softmax(d)");
  FakeEngine engine;
  EXPECT_THAT(verify_on(engine, chain(), renamed).findings, IsEmpty());
  engine.culprit = "p";
  engine.gain = 1.0001;
  EXPECT_THAT(verify_on(engine, chain(), renamed).findings, ElementsAre("wrong-node b,c"));
}

TEST(Verify, ABarAsWideAsTheSignalJudgesNothing) {
  // Adding and subtracting 1e9 leaves nothing of x in float32.
  const Model model = with_body("big = Constant<value_float = 1e9>() a = Add(x, big) y = Sub(a, big)");
  const Model other = with_body("y = Neg(x)");
  FakeEngine engine;
  const Outcome outcome = verify_on(engine, model, other);
  EXPECT_THAT(outcome.findings, IsEmpty());
  EXPECT_EQ(outcome.unjudged, 2);
}

}  // namespace
}  // namespace assay::test
