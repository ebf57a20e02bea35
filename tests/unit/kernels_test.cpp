#include <hwy/targets.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "assay/base/parallel.h"
#include "assay/kernels/fourier.h"
#include "assay/kernels/patches.h"
#include "assay/kernels/product.h"
#include "assay/kernels/whole.h"
#include "assay/tensor/rearrange.h"
#include "unit/support.h"

// Each kernel against a naive twin.
namespace assay::test {
namespace {

using kernels::Vec;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// On each instruction set that this CPU has.
void on_every_target(const std::function<void()>& check) {
  for (int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    hwy::GetChosenTarget().Update(targets);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
  hwy::GetChosenTarget().Update(hwy::SupportedTargets());
}

TEST(Vec, FunctionsAgreeWithTheCLibraryEverywhere) {
  std::vector<double> x = numbers_of(normal({4001}, 1, 0, 3));
  for (const double edge :
       {0.0, 1e-310, 1e-20, 0.5, 2.5, 5.999, 6.0, 705.0, 710.0, 745.0, 1e5, 1e300, kInfinity, kNan}) {
    x.insert(x.end(), {edge, -edge});
  }
  const std::vector<std::pair<Vec (*)(const Vec&), double (*)(double)>> twins{
      {kernels::exp, std::exp},     {kernels::expm1, std::expm1}, {kernels::log, std::log},
      {kernels::log1p, std::log1p}, {kernels::tanh, std::tanh},   {kernels::erf, std::erf},
      {kernels::sin, std::sin},     {kernels::cos, std::cos},     {kernels::sqrt, std::sqrt},
      {kernels::floor, std::floor}, {kernels::ceil, std::ceil},   {kernels::round, std::nearbyint}};
  on_every_target([&] {
    for (size_t f = 0; f < twins.size(); ++f) {
      const Vec y = twins[f].first(Vec::view(x));
      for (size_t i = 0; i < x.size(); ++i) {
        const double want = twins[f].second(x[i]);
        const double slack = std::isfinite(want) ? 1e-15 * std::abs(want) + 1e-307 : 0;
        ASSERT_THAT(y[i], testing::NanSensitiveDoubleNear(want, slack)) << "function " << f << " at " << x[i];
      }
    }
  });
}

TEST(Vec, ANanWinsAMaximum) {
  const std::vector<double> x{1, 2, 3, 4, 5, 6, 7, 8, kNan, 0};
  on_every_target([&] {
    EXPECT_TRUE(std::isnan(max_of(Vec::view(x))));
    EXPECT_TRUE(std::isnan(min(0, Vec::view(x))[8]));
    EXPECT_EQ(min_of(Vec::view(std::span(x).first(7))), 1);
    EXPECT_EQ(sum_of_squares(Vec::view(std::span(x).first(3))), 14);
  });
}

struct Sizes {
  int64_t rows, depth, cols;
};

kernels::Product product_of(const Sizes& s, const Tensor& a, const Tensor& b) {
  return {.rows = s.rows,
          .cols = s.cols,
          .depth = s.depth,
          .a = {kernels::matrix_reader(a, {0}, s.depth)},
          .b = {kernels::matrix_reader(b, {0}, s.cols)}};
}

TEST(Product, MatchesTheSumOfItsTermsAndTheirVariance) {
  const Rounding rounding(Profile(), DType::kFloat32);
  for (const Sizes s : {Sizes{1, 1, 1}, {3, 0, 2}, {7, 700, 5}, {530, 3, 9}, {201, 257, 1030}}) {
    // Squares of these would leave float32 without their scaling.
    const auto product = product_of(s, normal({s.rows, s.depth}, 1, 0, 1e25), normal({s.depth, s.cols}, 2, 0, 1e-27));
    std::vector<double> values(s.rows * s.cols);
    std::vector<double> variance(values.size());
    multiply(product, rounding, values.data(), variance.data());
    for (size_t i = 0; i < values.size(); i += 1 + values.size() / 500) {
      const std::vector<double> terms = terms_of(product, i);
      const double sum = sum_of(Vec::view(terms));
      const double expected = rounding.of_sum(s.depth) * (sum_of_squares(Vec::view(terms)) + sum * sum);
      ASSERT_NEAR(values[i], sum, 1e-14);
      ASSERT_NEAR(variance[i], expected, 1e-5 * expected + 1e-70);
    }
  }
}

TEST(Product, TakesTransposedOperandsVariancesAndAnAddendOnEveryTarget) {
  const Rounding rounding(Profile(), DType::kFloat32);
  const Sizes s{23, 205, 61};
  const Tensor a = normal({s.rows, s.depth}, 1);
  const Tensor b = normal({s.depth, s.cols}, 2);
  const Tensor addend = normal({s.cols}, 3);
  const auto operand = [](const Tensor& values, bool is_transposed) {
    const auto reader = [&](const Tensor& t) {
      return kernels::matrix_reader(is_transposed ? transpose(t, Dims{1, 0}) : t, {0}, t.dims()[is_transposed ? 0 : 1]);
    };
    return kernels::Operand{reader(values), reader(kernels::combine(values, values, std::multiplies{})), is_transposed};
  };
  on_every_target([&] {
    for (const bool is_transposed : {false, true}) {
      const kernels::Product product{1,
                                     s.rows,
                                     s.cols,
                                     s.depth,
                                     operand(a, is_transposed),
                                     operand(b, is_transposed),
                                     {kernels::matrix_reader(addend, {0}, 0)},
                                     0.5,
                                     3};
      std::vector<double> values(s.rows * s.cols);
      std::vector<double> variance(values.size());
      multiply(product, rounding, values.data(), variance.data());
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        double sum = 3 * number_at(addend, i % s.cols);
        double squares = 0;
        for (int64_t k = 0; k < s.depth; ++k) {
          const double term = 0.5 * number_at(a, i / s.cols * s.depth + k) * number_at(b, k * s.cols + i % s.cols);
          sum += term;
          squares += term * term;
        }
        ASSERT_NEAR(values[i], sum, 1e-12);
        ASSERT_NEAR(variance[i], 2 * squares, 1e-4 * squares);
      }
    }
  });
}

TEST(Patches, MatchAWindowThatIsSlidByHandOnEveryTarget) {
  const Tensor image = normal({2, 5, 41}, 1);
  on_every_target([&] {
    for (const int64_t stride : {1, 2, 3}) {
      const int64_t width = (41 - 3) / stride + 1;
      const kernels::Patches patches(image, {{5, 41}, {2, 3}, {1, stride}, {1, 1}, {0, 0}, {0, 0}, {4, width}}, 0);
      const Vec under_last_tap = patches.read(1, 5, 2, 4 * width - 2);
      for (int64_t place = 2; place < 4 * width; ++place) {
        ASSERT_EQ(under_last_tap[place - 2],
                  number_at(image, (5 + place / width + 1) * 41 + place % width * stride + 2));
      }
    }
  });
}

TEST(Fourier, MatchesTheSumThatDefinesIt) {
  for (const int64_t length : {1, 2, 7, 64, 100}) {
    std::vector<kernels::Fourier::Complex> x;
    for (const double value : numbers_of(normal({length}, 1))) x.emplace_back(value, value * value);
    auto y = x;
    kernels::Fourier(length).transform(y);
    for (int64_t k = 0; k < length; ++k) {
      kernels::Fourier::Complex sum;
      for (int64_t j = 0; j < length; ++j) {
        sum += x[j] * std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(j * k) / static_cast<double>(length));
      }
      ASSERT_LT(std::abs(y[k] - sum), 1e-11);
    }
  }
}

TEST(Product, GivesTheSameBitsOnAnyNumberOfThreads) {
  const auto product = product_of({300, 600, 400}, normal({300, 600}, 1), normal({600, 400}, 2));
  std::array<std::vector<double>, 2> results;
  for (const int threads : {1, 0}) {
    set_thread_count(threads);
    results.at(threads).resize(300 * 400);
    multiply(product, {}, results.at(threads).data(), nullptr);
  }
  EXPECT_TRUE(results[0] == results[1]);
}

}  // namespace
}  // namespace assay::test
