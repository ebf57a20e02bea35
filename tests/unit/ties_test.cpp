#include <cmath>
#include <numbers>

#include "assay/numerics/comparison.h"
#include "assay/ops/distribution.h"
#include "unit/support.h"

// Where rounding can turn a decision either outcome is right, and no other.
namespace assay::test {
namespace {

bool accepts(const Estimate& expected, const Dims& dims, const std::vector<double>& got) {
  return numerics::compare(expected, tensor_of(expected.dtype, dims, got), {Profile(), expected.dtype}).is_right();
}

// A decision on 10·x, which for x = 0.1 is within rounding of 1.
Estimate decided(const std::string& nodes, double x) {
  return estimate(
      parse("g (float[1] x) => (float y) <float one = {1}, float ten = {10}, float two = {2}, float half = {0.5}> "
            "{ p = Mul(x, ten) " +
            nodes + " }"),
      {{"x", floats({1}, {x})}});
}

TEST(NearTies, EitherOutcomeIsRightOnlyAtTheTie) {
  for (const std::string nodes :
       {"y = Greater(p, one)", "y = Cast<to = 7>(p)", "y = Floor(p)", "h = Mul(p, half) y = Round(h)",
        "y = QuantizeLinear(p, two)", "b = Less(p, one) y = Not(b)", "b = Greater(p, one) y = Cast<to = 1>(b)"}) {
    SCOPED_TRACE(nodes);
    for (const double outcome : {0, 1}) {
      EXPECT_TRUE(accepts(decided(nodes, 0.1), {1}, {outcome}));
      EXPECT_EQ(accepts(decided(nodes, 0.1001), {1}, {outcome}), outcome == 1);
      EXPECT_EQ(accepts(decided(nodes, 0.0999), {1}, {outcome}), outcome == 0);
    }
  }
  EXPECT_FALSE(accepts(decided("y = Floor(p)", 0.1), {1}, {3}));
}

TEST(NearTies, AFlipCountsAtFullSizeInWhatFollows) {
  const Estimate y = decided("b = Greater(p, one) w = Where(b, ten, two) y = Mul(w, ten)", 0.1);
  EXPECT_TRUE(accepts(y, {1}, {100}));
  EXPECT_TRUE(accepts(y, {1}, {20}));
  EXPECT_FALSE(accepts(y, {1}, {300}));
}

TEST(NearTies, AShapeOrAnIndexThatDependsOnOneIsNotJudged) {
  for (const std::string nodes : {"i = Cast<to = 7>(p) y = ConstantOfShape(i)", "i = Cast<to = 7>(p) y = Add(i, i)",
                                  "b = Less(p, one) y = NonZero(b)"}) {
    EXPECT_THAT(error_of(Cause::kUnsupported, [&] { decided(nodes, 0.1); }), HasSubstr("near tie")) << nodes;
    EXPECT_TRUE(decided(nodes, 0.15)) << nodes;
  }
}

TEST(NearTies, AnExactTieOfAQuantiserGoesToTheEvenStep) {
  const Estimate q = estimate(parse("g (float[2] x) => (uint8[2] y) <float s = {0.5}> { y = QuantizeLinear(x, s) }"),
                              {{"x", floats({2}, {1.25, 1.75})}});
  EXPECT_TRUE(accepts(q, {2}, {2, 4}));
  EXPECT_FALSE(accepts(q, {2}, {3, 4}));
  EXPECT_FALSE(accepts(q, {2}, {2, 3}));
}

TEST(NearTies, ARankingMayPickEitherButNotWhatLiesBetween) {
  const Model model = parse("g (float[3] x) => (int64[1] y) { e = Exp(x) y = ArgMax(e) }");
  const auto best = [&](double last) { return estimate(model, {{"x", floats({3}, {1, 0, last})}}); };
  EXPECT_TRUE(accepts(best(1.0000002), {1}, {0}));
  EXPECT_TRUE(accepts(best(1.0000002), {1}, {2}));
  EXPECT_FALSE(accepts(best(1.0000002), {1}, {1}));
  EXPECT_FALSE(accepts(best(1.001), {1}, {0}));
}

TEST(NearTies, AnUnsortedTopKMayComeInAnyOrder) {
  const Estimate top =
      estimate(parse("g (float[4] x) => (float[2] y) <int64[1] k = {2}> { y, i = TopK<sorted = 0>(x, k) }"),
               {{"x", floats({4}, {1, 7, 3, 5})}});
  EXPECT_TRUE(accepts(top, {2}, {5, 7}));
  EXPECT_TRUE(accepts(top, {2}, {7, 5}));
  EXPECT_FALSE(accepts(top, {2}, {7, 3}));
  EXPECT_FALSE(accepts(top, {2}, {7, 7}));
}

TEST(NearTies, ABoxWhoseOverlapIsAtTheLimitMayStayOrGo) {
  const Model model = parse(R"(g (float[1,3,4] boxes, float iou) => (int64[N,3] y)
      <float[1,1,3] scores = {0.9, 0.8, 0.7}, int64 most = {9}> { y = NonMaxSuppression(boxes, scores, most, iou) })");
  const auto kept = [&](double limit) {
    return estimate(model,
                    {{"boxes", floats({1, 3, 4}, {0, 0, 1, 2, 0, 1, 1, 3, 5, 5, 6, 6})}, {"iou", floats({}, {limit})}});
  };
  const std::vector<double> all{0, 0, 0, 0, 0, 1, 0, 0, 2};
  const std::vector<double> without_second{0, 0, 0, 0, 0, 2};
  EXPECT_TRUE(accepts(kept(1.0 / 3), {3, 3}, all));
  EXPECT_TRUE(accepts(kept(1.0 / 3), {2, 3}, without_second));
  EXPECT_FALSE(accepts(kept(1.0 / 3), {2, 3}, {0, 0, 0, 0, 0, 1}));
  EXPECT_FALSE(accepts(kept(1.0 / 3), {2, 3}, {0, 0, 2, 0, 0, 0}));
  EXPECT_FALSE(accepts(kept(0.333), {3, 3}, all));
  EXPECT_FALSE(accepts(kept(0.334), {2, 3}, without_second));
}

TEST(Draws, MustHaveTheRightCentreSpreadAndIndependence) {
  const auto objection = [](const Tensor& draws) {
    return ops::object_to_draws(draws, [](double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }, 0x1p-24);
  };
  for (uint64_t seed = 0; seed < 50; ++seed)
    EXPECT_EQ(objection(normal({static_cast<int64_t>(1 + seed * seed)}, seed)), "");
  EXPECT_THAT(objection(normal({50000}, 1, 0.1)), HasSubstr("lie below"));
  EXPECT_THAT(objection(normal({50000}, 1, 0, 1.07)), HasSubstr("too widely"));
  std::vector<double> pairs;
  for (const double x : numbers_of(normal({5000}, 1))) pairs.insert(pairs.end(), {x, -x});
  EXPECT_THAT(objection(floats({10000}, pairs)), HasSubstr("not independent"));
}

}  // namespace
}  // namespace assay::test
