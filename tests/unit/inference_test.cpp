#include "assay/interp/inference.h"

#include <ranges>

#include "assay/ir/empty_axes.h"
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

std::string shape_after(const std::string& nodes) {
  const std::string whole = inferred(
      text("g (float[B,S,8] x) => (float y) <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}, "
           "int64[1] last = {{-1}}, int64[1] end = {{9223372036854775807}}, int64 first = {{0}}, int64 second = {{1}}> "
           "{{ all = Shape(x) b = Shape<end = 1>(x) s = Shape<start = 1, end = 2>(x) {} }}",
           nodes));
  return whole.substr(0, whole.find(" costs"));
}

TEST(Symbols, GoThroughShapeArithmetic) {
  EXPECT_EQ(shape_after("t = Concat<axis = 0>(b, s, two, last) y = Reshape(x, t)"), "float32[B,S,2,4]");
  EXPECT_EQ(shape_after("n = Mul(b, s) t = Concat<axis = 0>(n, last) y = Reshape(x, t)"), "float32[B*S,8]");
  EXPECT_EQ(shape_after("n = Gather(all, second) y = Range(first, n, second)"), "int64[S]");
  EXPECT_EQ(shape_after("n = ReduceProd(all) y = ConstantOfShape(n)"), "float32[8*B*S]");
  EXPECT_EQ(shape_after("t = Concat<axis = 0>(b, last) e = Equal(t, last) w = Where(e, one, t) y = Expand(two, w)"),
            "int64[B,1]");
  EXPECT_EQ(shape_after("t = Concat<axis = 0>(s, b) y = Pad(x, t, , one)"), "float32[B,B+2*S,8]");
}

TEST(Symbols, GoThroughSlicesAndFractions) {
  EXPECT_EQ(shape_after("y = Slice(x, one, end, one)"), "float32[B,S-1,8]");
  EXPECT_EQ(shape_after("y = Slice(x, last, end, one)"), "float32[B,1,8]");
  EXPECT_EQ(shape_after("y = Slice(x, zero, s, two)"), "float32[B,S,min(8,S)]");
  EXPECT_EQ(shape_after("y = Slice(x, zero, end, one, two)"), "float32[B,floor((S+1)/2),8]");
  EXPECT_EQ(shape_after("f = Cast<to = 1>(s) k = Constant<value_float = 1.5>() m = Mul(f, k) r = Floor(m) "
                        "n = Cast<to = 7>(r) y = ConstantOfShape(n)"),
            "float32[floor((3*S)/2)]");
}

TEST(Symbols, LeaveOpenATestThatAnEmptyAxisWouldTurn) {
  EXPECT_EQ(shape_after("e = Greater(s, zero) w = Where(e, one, two) y = ConstantOfShape(w)"), "float32[?]");
  EXPECT_EQ(shape_after("e = Less(s, zero) w = Where(e, one, two) y = ConstantOfShape(w)"), "float32[2]");
}

TEST(Symbols, WriteAStridedSizeInOneWay) {
  const Dim h = Dim::named("h");
  EXPECT_EQ((((h - 1) / 2 + 1) - 1) / 2 + 1, (h + 3) / 4);
  EXPECT_EQ((h + 6 - 7) / 2 + 1, (h + 2 - 3) / 2 + 1);
  const Dim total = Dim::named("past") + h;
  EXPECT_EQ(total * h * 768 / (total * 64), h * 12);
  EXPECT_EQ(larger(smaller(h, 512), h), h);
  EXPECT_TRUE(is_at_least(h, h / 2));
  EXPECT_FALSE(is_at_least(h / 2, 1));
}

TEST(Symbols, KnowWhichSizesAnEmptyAxisEmpties) {
  const Shape shape =
      possibly_empty(Type::tensor(DType::kFloat32, Shape{Dim::named("a"), Dim::named("b")})).shape.value_or(Shape{});
  const Dim& a = shape[0];
  const Dim& b = shape[1];
  EXPECT_NE(larger(a, 1), a);
  EXPECT_TRUE(vanishes_with(a * b, a));
  EXPECT_FALSE(vanishes_with(a + b, a));
  EXPECT_EQ(broadcast_size(a, smaller(a, 512)), a);
  EXPECT_EQ(substituted(substituted(broadcast_size(a, b), "a", 0), "b", 1), 0);
  EXPECT_EQ(substituted(nonzero_or(a, b), "a", 0), b);
  EXPECT_EQ(nonzero_or(a, a * b), a);
}

// Each simplification must hold for the numbers.
TEST(Symbols, AgreeWithNumbersOnRandomExpressions) {
  constexpr int64_t kLargest = 40;
  uint64_t state = 1;
  const auto below = [&](int64_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<int64_t>(state >> 33U) % limit;
  };
  struct Expression {
    Dim dim;
    Dims values;  // for n from 1 on
  };
  for (int round = 0; round < 60; ++round) {
    std::vector<Expression> all{{Dim::named("n"), {std::from_range, std::views::iota(int64_t{1}, kLargest)}}};
    for (int step = 0; step < 14; ++step) {
      const Expression a = all[below(std::ssize(all))];
      const int64_t k = below(4) + 1;
      const Expression b = below(2) == 0 ? all[below(std::ssize(all))] : Expression{k, Dims(kLargest - 1, k)};
      const std::array<std::function<Dim(const Dim&, const Dim&)>, 6> operations{
          std::plus{},
          std::minus{},
          smaller,
          larger,
          [&](const Dim& x, const Dim&) { return x * k; },
          [&](const Dim& x, const Dim&) { return x / k; }};
      const auto& operation = operations[below(operations.size())];
      Expression made{operation(a.dim, b.dim)};
      for (const auto& [x, y] : std::views::zip(a.values, b.values)) made.values.push_back(operation(x, y).value());
      all.push_back(made);
      for (const Expression& other : all) {
        const bool holds = std::ranges::equal(made.values, other.values, std::greater_equal{});
        EXPECT_TRUE(holds || !is_at_least(made.dim, other.dim)) << made.dim.to_text() << " " << other.dim.to_text();
        EXPECT_TRUE(made.values == other.values || !is_same(made.dim, other.dim)) << made.dim.to_text();
      }
    }
  }
}

TEST(Inference, FollowsTensorsThroughASequence) {
  EXPECT_EQ(
      inferred(
          "g (float[2,3] a, float[4,3] b, int64 i) => (float y) { s = SequenceConstruct(a, b) y = SequenceAt(s, i) }"),
      "float32[?,3] costs 0");
}

}  // namespace
}  // namespace assay::test
