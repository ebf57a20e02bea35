#include "assay/io/model_text.h"
#include "assay/rewrite/driver.h"
#include "unit/support.h"

// Rules that are wrong on purpose. The real ones are tested through the program.
namespace assay::test {
namespace {

using rewrite::input_of;
using rewrite::Patch;
using rewrite::Sweep;

// Why the rule's one patch was dropped, or "applied".
std::string outcome(const std::string& graph, std::string_view root, bool (*propose)(const Node&, Patch&, Sweep&)) {
  const Model model = parse(graph, 20);
  rewrite::RewriteContext context(model, {});
  const std::vector<rewrite::Pass> rules{{.name = "trial", .roots = {root}, .propose = propose}};
  const rewrite::Log log = rewrite::apply_rules(context, rules, {}, [](const std::string&, DType) { return true; }, 1);
  if (log.remarks.empty()) return log.applied.empty() ? "no match" : "applied";
  EXPECT_EQ(io::print_model(context.model), io::print_model(model));
  return log.remarks[0].reason;
}

bool drop(const Node& node, Patch& p, Sweep& /*sweep*/) { return p.replace(input_of(node, 0)); }

bool drop_both(const Node& node, Patch& p, Sweep& /*sweep*/) {
  return p.replace(input_of(*input_of(node, 0)->producer(), 0));
}

TEST(PatchCheck, CatchesAWrongValue) {
  const auto times = [](const char* factor) {
    return text("g (float[N,4] x) => (float[N,4] y) <float k = {{{}}}> {{ m = Mul(x, k) y = Tanh(m) }}", factor);
  };
  EXPECT_EQ(outcome(times("1.0"), "Mul", drop), "applied");
  EXPECT_THAT(outcome(times("1.00001"), "Mul", drop), testing::StartsWith("on ordinary values"));
}

TEST(PatchCheck, CatchesWhatOnlyEdgeValuesShow) {
  EXPECT_THAT(
      outcome(
          "g (float[64] x) => (float[64] y) <float low = {-6}, float high = {6}> { c = Clip(x, low, high) y = Neg(c) }",
          "Clip", drop),
      testing::StartsWith("on edge values"));
  EXPECT_THAT(outcome("g (int64[64] x) => (int64[64] y) { n = Cast<to = 6>(x) w = Cast<to = 7>(n) y = Neg(w) }", "Neg",
                      [](const Node& node, Patch& p, Sweep&) {
                        const Node* narrowing = input_of(*input_of(node, 0)->producer(), 0)->producer();
                        return p.replace(p.copy(node, {input_of(*narrowing, 0)}));
                      }),
              testing::StartsWith("on edge values"));
}

TEST(PatchCheck, CatchesALostGuardAgainstNaN) {
  EXPECT_THAT(
      outcome("g (float[64] x) => (float[64] y) <float zero = {0}> { n = IsNaN(x) w = Where(n, zero, x) y = Neg(w) }",
              "Where", [](const Node& node, Patch& p, Sweep&) { return p.replace(input_of(node, 2)); }),
      testing::StartsWith("on values that are not finite"));
}

TEST(PatchCheck, CatchesWhatHoldsOnlyAtOneSize) {
  EXPECT_THAT(
      outcome("g (float[N,4] x) => (float[1,4] y) <int64[1] first = {0}> { s = ReduceSum(x, first) y = Neg(s) }",
              "ReduceSum", drop),
      testing::HasSubstr("shape"));
}

TEST(PatchCheck, LooksThroughSeveralNodes) {
  const auto twice = [](const char* order) {
    return text(
        "g (float[3,3,3] x) => (float[3,3,3] y) {{ a = Transpose<perm = [1,2,0]>(x) y = Transpose<perm = {}>(a) }}",
        order);
  };
  const auto drop_last = [](const Node& node, Patch& p, Sweep& sweep) {
    return node.outputs()[0]->name == "y" && drop_both(node, p, sweep);
  };
  EXPECT_EQ(outcome(twice("[2,0,1]"), "Transpose", drop_last), "applied");
  EXPECT_THAT(outcome(twice("[1,2,0]"), "Transpose", drop_last), testing::StartsWith("on ordinary values"));
}

}  // namespace
}  // namespace assay::test
