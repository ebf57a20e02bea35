#include <cmath>
#include <numeric>

#include "assay/numerics/comparison.h"
#include "unit/support.h"

// Each rule in both directions: honest float32 arithmetic stays inside, and a small fault falls outside.
namespace assay::test {
namespace {

using numerics::Comparison;
using Floats = std::vector<float>;

Floats narrow(const Tensor& tensor) { return {tensor.data<float>(), tensor.data<float>() + tensor.size()}; }

Comparison judge(const Estimate& expected, const Floats& got) {
  return numerics::compare(expected, floats(expected.dims(), {got.begin(), got.end()}), {Profile(), DType::kFloat32});
}

Floats times(Floats values, double gain) {
  for (float& value : values) value = static_cast<float>(value * gain);
  return values;
}

// In `lanes` interleaved partial sums, as vector code does.
float sum_in(size_t lanes, const Floats& terms) {
  Floats partial(lanes);
  for (size_t i = 0; i < terms.size(); ++i) partial[i % lanes] += terms[i];
  return std::accumulate(partial.begin(), partial.end(), 0.0F);
}

class RowsTimesVector : public testing::TestWithParam<size_t> {
 protected:
  static std::pair<Estimate, Floats> compute(const Tensor& rows, const Tensor& vector) {
    const Floats a = narrow(rows);
    const Floats b = narrow(vector);
    Floats result;
    for (size_t at = 0; at < a.size(); at += b.size()) {
      Floats terms(b.size());
      for (size_t k = 0; k < b.size(); ++k) terms[k] = a[at + k] * b[k];
      result.push_back(sum_in(GetParam(), terms));
    }
    const Model model = parse("g (float[M,K] a, float[K] b) => (float[M] y) { y = MatMul(a, b) }");
    return {estimate(model, {{"a", rows}, {"b", vector}}), result};
  }
};

INSTANTIATE_TEST_SUITE_P(Lanes, RowsTimesVector, testing::Values(1, 2, 16));

TEST_P(RowsTimesVector, RandomTerms) {
  const auto [expected, honest] = compute(normal({64, 4608}, 1), normal({4608}, 2));
  EXPECT_TRUE(judge(expected, honest).is_right());
  EXPECT_EQ(judge(expected, honest).excused, 0);
  // A second look that took Σ|t| for the running sum would excuse this.
  EXPECT_FALSE(judge(expected, times(honest, 1.00003)).is_right());
}

TEST_P(RowsTimesVector, EqualTermsRoundTheSameWay) {
  std::vector<double> rows;
  for (const double value : numbers_of(normal({32}, 1))) rows.insert(rows.end(), 12544, value);
  const auto [expected, honest] = compute(floats({32, 12544}, rows), normal({12544}, 0, 1, 0));
  EXPECT_TRUE(judge(expected, honest).is_right());
  if (GetParam() == 1) {
    EXPECT_GT(judge(expected, honest).excused, 0);
  }
  EXPECT_FALSE(judge(expected, times(honest, 1.002)).is_right());
}

TEST_P(RowsTimesVector, ASumThatDriftsAndComesBack) {
  std::vector<double> signs(4096, 1);
  std::fill(signs.begin() + 2048, signs.end(), -1);
  const auto [expected, honest] = compute(normal({64, 4096}, 1, 1, 0.1), floats({4096}, signs));
  EXPECT_TRUE(judge(expected, honest).is_right());
  if (GetParam() == 1) {
    EXPECT_GT(judge(expected, honest).excused, 0);
  }
  EXPECT_FALSE(judge(expected, times(honest, 1.005)).is_right());
}

Floats layer_norm(Floats x, float epsilon, bool one_pass) {
  const auto count = static_cast<float>(x.size());
  const float mean = sum_in(1, x) / count;
  Floats squares;
  for (const float value : x) squares.push_back(one_pass ? value * value : (value - mean) * (value - mean));
  const float variance = sum_in(1, squares) / count - (one_pass ? mean * mean : 0);
  for (float& value : x) value = (value - mean) / std::sqrt(variance + epsilon);
  return x;
}

Estimate layer_norm_of(const Tensor& x) {
  return estimate(parse("g (float[N] x) => (float[N] y) <float one = {1}> { y = LayerNormalization(x, one) }"),
                  {{"x", x}});
}

TEST(LayerNormBar, SeesTheEpsilon) {
  const Tensor x = normal({768}, 1, 0, 0.5);
  EXPECT_TRUE(judge(layer_norm_of(x), layer_norm(narrow(x), 1e-5F, false)).is_right());
  EXPECT_FALSE(judge(layer_norm_of(x), layer_norm(narrow(x), 1e-6F, false)).is_right());
}

TEST(LayerNormBar, ExcusesAOnePassVarianceAndMeasuresItsLoss) {
  const Tensor x = normal({768}, 1, 100, 1);
  EXPECT_EQ(judge(layer_norm_of(x), layer_norm(narrow(x), 1e-5F, false)).excused, 0);
  const Comparison one_pass = judge(layer_norm_of(x), layer_norm(narrow(x), 1e-5F, true));
  EXPECT_TRUE(one_pass.is_right());
  EXPECT_GT(one_pass.loss, 1e-4);
}

TEST(SoftmaxBar, HoldsWithMaskedScoresAndSeesAGain) {
  Floats x = narrow(normal({200}, 1, 0, 4));
  x[7] = -std::numeric_limits<float>::max();
  x[8] = -std::numeric_limits<float>::infinity();
  const Estimate expected = estimate(parse("g (float[N] x) => (float[N] y) { y = Softmax(x) }"),
                                     {{"x", floats({200}, {x.begin(), x.end()})}});
  const float top = std::ranges::max(x);
  for (float& value : x) value = std::exp(value - top);
  const Floats honest = times(x, 1 / sum_in(1, x));
  EXPECT_TRUE(judge(expected, honest).is_right());
  EXPECT_FALSE(judge(expected, times(honest, 1.00001)).is_right());
}

TEST(Bars, CarryThroughAGroupOfNodes) {
  // The subtraction cancels, and lays bare the rounding of the two products before it.
  const Tensor x = normal({1000}, 1, 1000, 1);
  const Estimate expected = estimate(parse(R"(g (float[N] x) => (float[N] y) <float a = {1.1}, float b = {1.1001}> {
    p = Mul(x, a)  q = Mul(x, b)  d = Sub(q, p)  r = Relu(d)  y = Sqrt(r) })"),
                                     {{"x", x}});
  Floats honest = narrow(x);
  for (float& value : honest) value = std::sqrt(value * 1.1001F - value * 1.1F);
  EXPECT_TRUE(judge(expected, honest).is_right());
  EXPECT_FALSE(judge(expected, times(honest, 1.02)).is_right());
}

TEST(Bars, PassTheSecondLookOnThroughElementwiseNodes) {
  const Model model = parse(
      "g (float[32,12544] x) => (float[32] y) <int64[1] a = {1}> { s = ReduceSum<keepdims = 0>(x, a) y = Neg(s) }");
  std::vector<double> rows;
  Floats honest;
  for (const float value : narrow(normal({32}, 1))) {
    rows.insert(rows.end(), 12544, value);
    honest.push_back(-sum_in(1, Floats(12544, value)));
  }
  const Estimate expected = estimate(model, {{"x", floats({32, 12544}, rows)}});
  EXPECT_TRUE(judge(expected, honest).is_right());
  EXPECT_GT(judge(expected, honest).excused, 0);
  EXPECT_FALSE(judge(expected, times(honest, 1.002)).is_right());
}

TEST(Judge, AnExactOperatorGetsNoSlack) {
  const Estimate expected =
      estimate(parse("g (float[N] x) => (float[N] y) { y = Relu(x) }"), {{"x", floats({2}, {-1, 1})}});
  EXPECT_TRUE(judge(expected, {-0.0F, 1}).is_right());
  EXPECT_EQ(judge(expected, {0, std::nextafter(1.0F, 2.0F)}).outside, 1);
}

TEST(Judge, AnAttributeThatBecomesAResultIsRoundedToItsType) {
  const Estimate expected = estimate(parse("g (float16[1] x) => (float16[1] y) { y = Clip<max = 0.4>(x) }", 7),
                                     {{"x", scalar_of(DType::kFloat16, 1)}});
  const auto accepts = [&](double got) {
    return numerics::compare(expected, scalar_of(DType::kFloat16, got), {}).is_right();
  };
  EXPECT_TRUE(accepts(0.4));
  EXPECT_FALSE(accepts(0.4002));
}

TEST(Judge, NanAndInfinityMustMatchUnlessTheTypeOverflows) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Estimate expected =
      estimate(parse("g (float[N] x) => (float[N] y) { y = Mul(x, x) }"), {{"x", floats({3}, {1e30, 2, NAN})}});
  EXPECT_EQ(judge(expected, {kInfinity, 4, NAN}).overflows, 1);
  EXPECT_TRUE(judge(expected, {kInfinity, 4, NAN}).is_right());
  EXPECT_FALSE(judge(expected, {-kInfinity, 4, NAN}).is_right());
  EXPECT_FALSE(judge(expected, {kInfinity, kInfinity, NAN}).is_right());
  EXPECT_FALSE(judge(expected, {kInfinity, NAN, NAN}).is_right());
  EXPECT_FALSE(judge(expected, {kInfinity, 4, 0}).is_right());
}

TEST(Judge, IntegersDifferInTheirLowestBit) {
  const Estimate expected(integers({2}, {1, INT64_MAX}));
  const Tensor got = integers({2}, {1, INT64_MAX - 1});
  EXPECT_THAT(numerics::evidence(numerics::compare(expected, got, {}), expected, got).at(1),
              HasSubstr("at [1] the engine has 9223372036854775806, the reference 9223372036854775807 (exactly)"));
  EXPECT_TRUE(numerics::compare(expected, got.reshaped({1, 2}), {}).has_wrong_type);
}

}  // namespace
}  // namespace assay::test
