#include <atomic>

#include "assay/interp/evaluate.h"
#include "assay/interp/frame.h"
#include "assay/interp/reference.h"
#include "assay/verify/detect/deployed.h"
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
  std::string partner;  // if set, the fault also needs this node in the model, and not tapped
  std::set<std::string> on_cpu;
  std::atomic<size_t> most_nodes_tapped = 0;

  FakeEngine() { info_.rewrites = true; }

  std::unique_ptr<engines::Session> load(const Model& model) override {
    const size_t nodes = model.graph->nodes().size();
    if (nodes == model.graph->outputs.size()) most_nodes_tapped = std::max(most_nodes_tapped.load(), nodes);
    return std::make_unique<Loaded>(*this, model);
  }

 private:
  struct Loaded : engines::Session {
    Loaded(const FakeEngine& owner, Model loaded) : engine(owner), model(std::move(loaded)) {}

    std::vector<Tensor> run(const TensorMap& feeds) override {
      interp::Frame frame(*model.graph, feeds);
      bool has_partner = engine.partner.empty();
      for (const Node* node : model.graph->nodes()) {
        Estimate y = interp::evaluate(*node, frame, {model}).at(0);
        const bool is_fused = !std::ranges::contains(model.graph->outputs, node->outputs()[0]);
        if (node->label == engine.partner) has_partner = is_fused;
        if (node->label == engine.culprit && has_partner && (is_fused || !engine.only_when_fused)) {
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

    [[nodiscard]] std::set<std::string> nodes_on_cpu() const override { return engine.on_cpu; }

    const FakeEngine& engine;
    Model model;
  };
};

struct Outcome {
  std::vector<std::string> findings;  // "rule node,node"
  Deployed deployed;
  int64_t unjudged;
};

Outcome verify_on(FakeEngine& engine, const Model& model, const Model& engine_model, size_t budget = SIZE_MAX) {
  const TensorMap feeds{{"x", normal({16, 64}, 1)}, {"w", normal({64, 64}, 2, 0, 0.125)}};
  engines::Runner runner([&] { return std::shared_ptr<engines::Engine>(&engine, [](auto*) {}); },
                         {.cut_out = budget, .taps = budget});
  const verify::VerifyContext context(model, engine_model, runner, {});
  verify::Evidence evidence([](const verify::VerifyContext&, const verify::Defect& defect,
                               bool) { return std::get<verify::WrongResult>(defect).identity(); },
                            [](const Finding&) { return false; });
  std::optional<numerics::Truth> truth;
  numerics::Baseline baseline(model, feeds, context.profile(), truth);
  const verify::TappedRun tapped =
      judge_nodes(context, evidence, feeds, *engines::tap_engine(runner, engine_model, *model.graph, feeds));
  const TensorMap outputs{{"y", engine.load(engine_model)->run(feeds).at(0)}};
  Outcome outcome{.deployed = judge_deployed(context, evidence, baseline, {outputs}, tapped, [] { return false; }),
                  .unjudged = evidence.coverage.count_gaps(Coverage::Subject::kNode)};
  for (const Finding& finding : evidence.findings)
    outcome.findings.push_back(text("{} {}", finding.rule, join(finding.nodes, ",")));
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

TEST(Verify, ASmallFaultThatTapsHideIsTracedToTheNodesThatAreFused) {
  FakeEngine engine;
  engine.culprit = "c";
  engine.gain = 1.0001;
  engine.only_when_fused = true;
  const Outcome outcome = verify_on(engine, chain(), chain());
  EXPECT_THAT(outcome.findings, ElementsAre("wrong-rewrite c,d"));
  EXPECT_EQ(outcome.deployed, Deployed::kWrong);
}

// v0 = Identity(x), v1 = Neg(v0), ..., and the last is y.
Model long_chain(int length) {
  std::string body = "v0 = Identity(x)";
  for (int i = 1; i < length; ++i) body += text(" v{} = {}(v{})", i, i % 2 == 0 ? "Neg" : "Sin", i - 1);
  return with_body(body + text(" y = Neg(v{})", length - 1));
}

TEST(Verify, AFusionIsFoundWhereverItLiesAmongTheWindows) {
  const Model model = long_chain(60);
  for (int last = 8; last < 59; ++last) {
    FakeEngine engine;
    engine.partner = text("v{}", last - 7);
    engine.culprit = text("v{}", last);
    engine.gain = 1.0001;
    engine.only_when_fused = true;
    EXPECT_THAT(verify_on(engine, model, model).findings,
                ElementsAre(text("wrong-rewrite v{},v{},v{},v{}", last - 7, last - 6, last, last + 1)));
  }
}

TEST(Verify, AFusionThatNoWindowHoldsIsFoundFromTheOutputs) {
  const Model model = long_chain(80);
  FakeEngine engine;
  engine.partner = "v3";
  engine.culprit = "v70";
  engine.gain = 1.001;
  engine.only_when_fused = true;
  EXPECT_THAT(verify_on(engine, model, model).findings, ElementsAre("wrong-rewrite v3,v4,v70,v71"));
}

TEST(Verify, ASmallBudgetCutsTheModelUpAndFindsTheSame) {
  FakeEngine engine;
  engine.culprit = "d";
  engine.gain = 1.00001;
  EXPECT_THAT(verify_on(engine, chain(), chain(), 0).findings, ElementsAre("wrong-node d"));
  EXPECT_EQ(engine.most_nodes_tapped, 1);
}

TEST(Verify, NodesBetweenTwoTapsAreJudgedAsAGroup) {
  const Model renamed = with_body("a = MatMul(x, w) p = Tanh(a) c = MatMul(p, w) d = Add(c, x) y = Softmax(d)");
  FakeEngine engine;
  EXPECT_THAT(verify_on(engine, chain(), renamed).findings, IsEmpty());
  engine.culprit = "p";
  engine.gain = 1.0001;
  EXPECT_THAT(verify_on(engine, chain(), renamed).findings, ElementsAre("wrong-node b,c"));
}

TEST(Verify, ANodeThatOnlyACutOutLeavesToTheCpuIsNotJudged) {
  FakeEngine engine;
  engine.on_cpu = {"b"};
  EXPECT_EQ(verify_on(engine, chain(), chain()).unjudged, 1);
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
