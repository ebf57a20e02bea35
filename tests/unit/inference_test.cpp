#include "assay/interp/inference.h"

#include "unit/support.h"

namespace assay::test {
namespace {

// The type of the last node's first output, and the model's cost.
std::string inferred(const std::string& graph, int opset = 23) {
  const Model model = parse(graph, opset);
  const interp::Inference inference(model, {});
  const Node& last = *model.graph->nodes().back();
  return text("{} costs {}", inference.type_of(*last.outputs()[0]).to_text(), inference.cost_of(last).to_text());
}

TEST(Costs, CountAMultiplyAddAsTwoAndAMoveAsNone) {
  EXPECT_EQ(inferred("g (float[N,3] a, float[3,5] b) => (float y) { y = MatMul(a, b) }"), "float32[N,5] costs 30*N");
  EXPECT_EQ(inferred("g (float[N,4,8,8] x, float[6,2,3,3] w) => (float y) { y = Conv<group = 2>(x, w) }"),
            "float32[N,6,6,6] costs 7776*N");
  EXPECT_EQ(inferred(R"(g (float[2,3] a, float[3,5] b) => (float y) { y = Einsum<equation = "ij,jk">(a, b) })"),
            "float32[2,5] costs 60");
  EXPECT_EQ(inferred("g (float[N,3] a, float[3] b) => (float y) { y = Add(a, b) }"), "float32[N,3] costs 3*N");
  EXPECT_EQ(inferred("g (float[N,3] a) => (float y) { y = ReduceSum(a) }"), "float32[1,1] costs 3*N");
  EXPECT_EQ(inferred("g (float[N,3] a) => (float y) { y = Transpose(a) }"), "float32[3,N] costs 0");
  EXPECT_EQ(inferred("g (float[T,1,3] x, float[1,8,3] w, float[1,8,2] r) => (float y) { y = LSTM(x, w, r) }"),
            "float32[T,1,1,2] costs 80*T");
}

TEST(Inference, GoesThroughCompositionsAndFunctionBodies) {
  EXPECT_EQ(inferred("g (uint8[N,3] a, uint8[3,5] b) => (float y) { y = MatMulInteger(a, b) }"),
            "int32[N,5] costs 43*N+15");
  EXPECT_THAT(inferred("g (float[N,3] a) => (float y) { y = Shrink(a) }"), testing::StartsWith("float32[N,3] costs"));
}

TEST(Inference, KeepsWhatBothBranchesShare) {
  EXPECT_EQ(inferred(R"(g (bool c, float[2,3] x) => (float y) { y = If(c) <
      then_branch = a () => (float p) { p = Exp(x) }, else_branch = b () => (float q) { q = Concat<axis = 0>(x, x) }> })"),
            "float32[?,3] costs 6");
}

TEST(Inference, CountsTheRoundsOfLoopsAndScans) {
  EXPECT_EQ(inferred(R"(g (float[3] x) => (float y) <int64 n = {5}> { y = Loop(n, "") <
      body = b (int64 i, bool on) => (bool still, float e) { still = Identity(on) e = Exp(x) }> })"),
            "float32[5,3] costs 15");
  EXPECT_EQ(inferred(R"(g (float[1,3] x, int64 n) => (float y) { y = Loop(n, "", x) <
      body = b (int64 i, bool on, float h) => (bool still, float e) { still = Identity(on) e = Concat<axis = 0>(h, x) }> })"),
            "float32[?,3] costs ?");
  EXPECT_EQ(inferred(R"(g (float[T,3] x) => (float y) { y = Scan(x) <num_scan_inputs = 1, scan_output_axes = [1],
      body = b (float row) => (float e) { e = Exp(row) }> })"),
            "float32[3,T] costs 3*T");
}

TEST(Inference, FollowsTensorsThroughASequence) {
  EXPECT_EQ(
      inferred(
          "g (float[2,3] a, float[4,3] b, int64 i) => (float y) { s = SequenceConstruct(a, b) y = SequenceAt(s, i) }"),
      "float32[?,3] costs 0");
}

}  // namespace
}  // namespace assay::test
