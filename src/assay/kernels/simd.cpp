#include "assay/kernels/simd.h"

#include <array>
#include <cmath>
#include <limits>

#include "assay/kernels/erf_table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "assay/kernels/simd.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace assay::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using D = hn::CappedTag<double, 8>;
using V = hn::Vec<D>;
using Lanes = std::array<double, 8>;

constexpr D kD;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLargest = std::numeric_limits<double>::max();

V all(double value) { return hn::Set(kD, value); }
V as_number(hn::Mask<D> mask) { return hn::IfThenElseZero(mask, all(1)); }
V finite_or_zero(V x) { return hn::IfThenElseZero(hn::IsFinite(x), x); }
V unless_nan(V a, V b, V result) { return hn::IfThenElse(hn::IsEitherNaN(a, b), hn::Add(a, b), result); }
V larger(V a, V b) { return unless_nan(a, b, hn::Max(a, b)); }
V smaller(V a, V b) { return unless_nan(a, b, hn::Min(a, b)); }

// Loads from an array or a uniform value without a branch: for the latter, every index is masked to 0.
class Reader {
 public:
  explicit Reader(Source source) : data_(source.data), mask_(source.is_uniform ? 0 : SIZE_MAX) {
    if (!source.is_uniform) return;
    repeated_.fill(*data_);
    data_ = repeated_.data();
  }
  [[nodiscard]] V at(size_t i) const { return hn::LoadU(kD, data_ + (i & mask_)); }
  [[nodiscard]] V at(size_t i, size_t count) const { return hn::LoadNOr(all(1), kD, data_ + (i & mask_), count); }

 private:
  const double* data_;
  size_t mask_;
  Lanes repeated_;
};

// Highway's functions hold within a range. The few lanes outside it go to the C library.
HWY_NOINLINE V mend_lanes(V x, V y, double low, double high, double (*exact)(double)) {
  Lanes in;
  Lanes out;
  hn::StoreU(x, kD, in.data());
  hn::StoreU(y, kD, out.data());
  for (size_t i = 0; i < hn::Lanes(kD); ++i) {
    if (!(in[i] >= low && in[i] <= high)) out[i] = exact(in[i]);
  }
  return hn::LoadU(kD, out.data());
}

V within(double low, double high, V x, V y, double (*exact)(double)) {
  return hn::AllTrue(kD, hn::And(hn::Ge(x, all(low)), hn::Le(x, all(high)))) ? y : mend_lanes(x, y, low, high, exact);
}

// Taylor's series about the nearest entry t. The n-th derivative is the slope times ±Hₙ₋₁(t), Hermite's polynomial.
V erf(V x, const ErfTable& table) {
  const V magnitude = hn::IfThenElse(hn::Lt(hn::Abs(x), all(ErfTable::kEnd)), hn::Abs(x), all(ErfTable::kEnd));
  const V steps = hn::Round(hn::Mul(magnitude, all(ErfTable::kSteps)));
  const auto index = hn::ConvertTo(hn::RebindToSigned<D>(), steps);
  const V t = hn::Mul(steps, all(1.0 / ErfTable::kSteps));
  const V h = hn::Sub(magnitude, t);
  const V t2 = hn::Mul(t, t);
  V series = hn::Mul(t, hn::MulAdd(hn::MulAdd(t2, all(-4.0 / 90), all(20.0 / 90)), t2, all(-15.0 / 90)));
  series = hn::MulAdd(series, h, hn::MulAdd(hn::MulAdd(t2, all(4.0 / 30), all(-12.0 / 30)), t2, all(3.0 / 30)));
  series = hn::MulAdd(series, h, hn::Mul(t, hn::MulAdd(t2, all(-2.0 / 6), all(3.0 / 6))));
  series = hn::MulAdd(series, h, hn::MulAdd(t2, all(2.0 / 3), all(-1.0 / 3)));
  series = hn::MulAdd(hn::MulSub(series, h, t), h, all(1));
  const V y = hn::MulAdd(hn::Mul(hn::GatherIndex(kD, table.slope.data(), index), h), series,
                         hn::GatherIndex(kD, table.value.data(), index));
  return unless_nan(x, x, hn::CopySign(y, x));
}

template <class Function, class... Readers>
HWY_INLINE void each(std::span<double> out, Function function, const Readers... readers) {
  const size_t lanes = hn::Lanes(kD);
  double* HWY_RESTRICT to = out.data();
  size_t i = 0;
  for (; i + lanes <= out.size(); i += lanes) hn::StoreU(function(readers.at(i)...), kD, to + i);
  if (i < out.size()) hn::StoreN(function(readers.at(i, out.size() - i)...), kD, to + i, out.size() - i);
}

// A lambda does not inherit the target's attributes, so each needs HWY_ATTR.
#define ASSAY_MAP1(formula) each(out, [&](V x) HWY_ATTR { return formula; }, Reader(a))
#define ASSAY_MAP2(formula) each(out, [](V x, V y) HWY_ATTR { return formula; }, Reader(a), Reader(b))
#define ASSAY_MAP3(formula) each(out, [](V x, V y, V z) HWY_ATTR { return formula; }, Reader(a), Reader(b), Reader(c))

void map_lanes(Map function, Source a, Source b, Source c, std::span<double> out) {
  switch (function) {
    case Map::kNegate: return ASSAY_MAP1(hn::Neg(x));
    case Map::kAbs: return ASSAY_MAP1(hn::Abs(x));
    case Map::kSqrt: return ASSAY_MAP1(hn::Sqrt(x));
    case Map::kFloor: return ASSAY_MAP1(hn::Floor(x));
    case Map::kCeil: return ASSAY_MAP1(hn::Ceil(x));
    case Map::kRound: return ASSAY_MAP1(hn::Round(x));
    case Map::kExp: return ASSAY_MAP1(within(-kInfinity, 700, x, hn::Exp(kD, x), std::exp));
    case Map::kExpm1: return ASSAY_MAP1(within(-kInfinity, 700, x, hn::Expm1(kD, x), std::expm1));
    case Map::kLog: return ASSAY_MAP1(within(1e-300, kLargest, x, hn::Log(kD, x), std::log));
    case Map::kLog1p: return ASSAY_MAP1(within(0, 1e300, x, hn::Log1p(kD, x), std::log1p));
    case Map::kTanh: return ASSAY_MAP1(within(-1e6, 1e6, x, hn::Tanh(kD, x), std::tanh));
    case Map::kSin: return ASSAY_MAP1(within(-39000, 39000, x, hn::Sin(kD, x), std::sin));
    case Map::kCos: return ASSAY_MAP1(within(-39000, 39000, x, hn::Cos(kD, x), std::cos));
    case Map::kErf: {
      const ErfTable& table = erf_table();
      return ASSAY_MAP1(erf(x, table));
    }
    case Map::kIsFinite: return ASSAY_MAP1(as_number(hn::IsFinite(x)));
    case Map::kAdd: return ASSAY_MAP2(hn::Add(x, y));
    case Map::kSubtract: return ASSAY_MAP2(hn::Sub(x, y));
    case Map::kMultiply: return ASSAY_MAP2(hn::Mul(x, y));
    case Map::kDivide: return ASSAY_MAP2(hn::Div(x, y));
    case Map::kMax: return ASSAY_MAP2(larger(x, y));
    case Map::kMin: return ASSAY_MAP2(smaller(x, y));
    case Map::kLess: return ASSAY_MAP2(as_number(hn::Lt(x, y)));
    case Map::kLessOrEqual: return ASSAY_MAP2(as_number(hn::Le(x, y)));
    case Map::kEqual: return ASSAY_MAP2(as_number(hn::Eq(x, y)));
    case Map::kSelect: return ASSAY_MAP3(hn::IfThenElse(hn::Eq(x, all(0)), z, y));
    case Map::kAddSquare: return ASSAY_MAP3(hn::IfThenElse(hn::IsFinite(z), hn::MulAdd(hn::Mul(y, z), z, x), x));
  }
}

#undef ASSAY_MAP1
#undef ASSAY_MAP2
#undef ASSAY_MAP3

template <class Step>
HWY_INLINE V accumulate(std::span<const double> values, double identity, Step step) {
  const size_t lanes = hn::Lanes(kD);
  V total = all(identity);
  size_t i = 0;
  for (; i + lanes <= values.size(); i += lanes) total = step(total, hn::LoadU(kD, values.data() + i));
  return step(total, hn::LoadNOr(all(identity), kD, values.data() + i, values.size() - i));
}

double fold_lanes(Fold function, std::span<const double> values) {
  if (function == Fold::kSum) {
    return hn::ReduceSum(kD, accumulate(values, 0, [](V sum, V x) HWY_ATTR { return hn::Add(sum, x); }));
  }
  if (function == Fold::kSumOfSquares) {
    return hn::ReduceSum(kD, accumulate(values, 0, [](V sum, V x) HWY_ATTR { return hn::MulAdd(x, x, sum); }));
  }
  const double sign = function == Fold::kMax ? 1 : -1;
  auto nans = hn::MaskFalse(kD);
  const V best = accumulate(values, -sign * kInfinity, [&](V so_far, V x) HWY_ATTR {
    nans = hn::Or(nans, hn::IsNaN(x));
    return function == Fold::kMax ? hn::Max(so_far, x) : hn::Min(so_far, x);
  });
  if (!hn::AllFalse(kD, nans)) return std::numeric_limits<double>::quiet_NaN();
  return sign * hn::ReduceMax(kD, hn::Mul(best, all(sign)));
}

double scaled_squares_lanes(const double* values, const double* variance, double weight, std::span<float> out) {
  const hn::Rebind<float, D> narrow;
  const size_t lanes = hn::Lanes(kD);
  const size_t whole = out.size() / lanes * lanes;
  const size_t left = out.size() - whole;
  const auto square = [&](size_t i, size_t count) HWY_ATTR {
    const auto load = [&](const double* from) HWY_ATTR {
      return count == lanes ? hn::LoadU(kD, from + i) : hn::LoadN(kD, from + i, count);
    };
    const V x = load(values);
    return finite_or_zero(hn::MulAdd(hn::Mul(x, all(weight)), x, variance != nullptr ? load(variance) : all(0)));
  };

  // Gives the largest square.
  const auto store_all = [&](double scale) HWY_ATTR {
    const V inverse = all(1 / scale);
    V largest = all(0);
    const auto scaled = [&](V x) HWY_ATTR {
      largest = hn::Max(largest, x);
      return hn::DemoteTo(narrow, hn::IfThenElseZero(hn::Gt(x, all(0)), hn::Max(hn::Mul(x, inverse), all(0x1p-60))));
    };
    for (size_t i = 0; i < whole; i += lanes) hn::StoreU(scaled(square(i, lanes)), narrow, out.data() + i);
    hn::StoreN(scaled(square(whole, left)), narrow, out.data() + whole, left);
    return hn::ReduceMax(kD, largest);
  };
  // Most values lie between a thousandth and a hundred thousand, and so need one pass.
  const double guess = weight > 0 ? weight * 0x1p-20 : 1;
  const double largest = store_all(guess);
  if (largest == 0 || (largest >= guess && largest <= guess * 0x1p56)) return guess;
  const double scale = std::max(largest, 1e-300);
  store_all(scale);
  return scale;
}

}  // namespace
}  // namespace assay::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::kernels::simd {

HWY_EXPORT(map_lanes);
HWY_EXPORT(fold_lanes);
HWY_EXPORT(scaled_squares_lanes);

void map(Map function, Source a, Source b, Source c, std::span<double> out) {
  HWY_DYNAMIC_DISPATCH(map_lanes)(function, a, b, c, out);
}

double fold(Fold function, std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(fold_lanes)(function, values);
}

double scaled_squares(const double* values, const double* variance, double weight, std::span<float> out) {
  return HWY_DYNAMIC_DISPATCH(scaled_squares_lanes)(values, variance, weight, out);
}

}  // namespace assay::kernels::simd
#endif
