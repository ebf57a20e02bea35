#include "assay/ops/approx.h"

#include <algorithm>
#include <cmath>

#include "assay/base/error.h"
#include "assay/ops/estimate.h"

namespace assay::ops {
namespace {

const Rounding* rounding_of(const Approx& a, const Approx& b) {
  return a.rounding != nullptr ? a.rounding : b.rounding;
}

// Adding variances, most of which are zero.
Vec plus(const Vec& a, const Vec& b) {
  if (a.is_zero()) return b;
  return b.is_zero() ? a : a + b;
}

// The variance of rounding y to so many units, underflow included.
Vec rounded(const Rounding& r, const Vec& y, double units = 1) {
  return add_square(r.tiny * r.tiny, units * units * r.unit * r.unit, y);
}

// The operands count as rounded too, since an engine that fuses never stores them.
Approx sum_with_value(Vec y, const Approx& a, const Approx& b) {
  const Rounding* r = rounding_of(a, b);
  if (r == nullptr) return {std::move(y), 0, r};
  const Vec own = add_square(rounded(*r, b.value), r->unit * r->unit, a.value);
  return {std::move(y), plus(own, plus(a.variance, b.variance)), r};
}

// apply() with Accuracy::kAbsolute, for a function that is steepest at 0, and so moves most on the side towards it.
Approx s_shaped(const Function& function, const Approx& x) {
  Approx y(function(x.value), 0, x.rounding);
  if (y.rounding == nullptr) return y;
  const double u2 = y.rounding->unit * y.rounding->unit;
  const Vec inwards = kernels::select(less(x.value, 0), kBar, -kBar) * sqrt(add_square(x.variance, u2, x.value));
  const Vec own = add_square(y.rounding->tiny * y.rounding->tiny + 4 * u2, 4 * u2, y.value);
  y.variance = add_square(own, 1 / (kBar * kBar), function(x.value + inwards) - y.value);
  return y;
}

}  // namespace

Approx operator-(const Approx& x) { return {-x.value, x.variance, x.rounding}; }
Approx operator+(const Approx& a, const Approx& b) { return sum_with_value(a.value + b.value, a, b); }
Approx operator-(const Approx& a, const Approx& b) { return sum_with_value(a.value - b.value, a, b); }

Approx operator*(const Approx& a, const Approx& b) {
  Approx y(a.value * b.value, 0, rounding_of(a, b));
  if (y.rounding == nullptr) return y;
  y.variance = add_square(add_square(rounded(*y.rounding, y.value), a.variance, b.value), b.variance, a.value);
  return y;
}

Approx operator/(const Approx& a, const Approx& b) {
  Approx y(a.value / b.value, 0, rounding_of(a, b));
  if (y.rounding == nullptr) return y;
  y.variance = rounded(*y.rounding, y.value);
  const Vec inherited = add_square(a.variance, b.variance, y.value);
  if (!inherited.is_zero()) y.variance = add_square(y.variance, inherited, 1 / b.value);
  return y;
}

Approx max(const Approx& a, const Approx& b) {
  Approx y(max(a.value, b.value), 0, rounding_of(a, b));
  if (a.variance.is_zero() && b.variance.is_zero()) return y;
  // The loser counts as far as its bar reaches past the winner.
  const auto reach = [&](const Approx& x) { return max(x.value - y.value + sqrt(x.variance) * kBar, 0); };
  y.variance = add_square(0, 1 / (kBar * kBar), max(reach(a), reach(b)));
  return y;
}

Approx min(const Approx& a, const Approx& b) { return -max(-a, -b); }

Approx select(const Vec& condition, const Approx& if_true, const Approx& if_false) {
  return {select(condition, if_true.value, if_false.value), select(condition, if_true.variance, if_false.variance),
          rounding_of(if_true, if_false)};
}

Vec inherited_variance(const Function& function, const Approx& x, const Vec& y) {
  if (x.variance.is_zero()) return 0;
  // A side that leaves the function's domain is not finite, and so adds nothing.
  const Vec reach = sqrt(x.variance) * kBar;
  const auto side = [&](const Vec& moved) { return add_square(0, 1 / (kBar * kBar), function(moved) - y); };
  return max(side(x.value + reach), side(x.value - reach));
}

Approx apply(const Function& function, Accuracy accuracy, const Approx& x) {
  Approx y(function(x.value), 0, x.rounding);
  if (y.rounding == nullptr) return y;
  const Rounding& r = *y.rounding;
  if (accuracy == Accuracy::kExact || accuracy == Accuracy::kRounded) {
    const Vec own = accuracy == Accuracy::kExact ? 0 : rounded(r, y.value);
    y.variance = plus(own, inherited_variance(function, x, y.value));
    return y;
  }
  const Approx argument(x.value, add_square(x.variance, r.unit * r.unit, x.value), &r);
  y.variance = rounded(r, y.value, 2) + inherited_variance(function, argument, y.value);
  if (accuracy == Accuracy::kAbsolute) y.variance = y.variance + 4 * r.unit * r.unit;
  return y;
}

Approx decide(const Function& decision, const Approx& x) {
  Approx y(decision(x.value), 0, x.rounding);
  y.variance = inherited_variance(decision, x, y.value);
  if (!y.variance.is_zero()) y.variance = y.variance * std::pow(kBar / kScoreOfFlip, 2);
  return y;
}

void near_tie() { unsupported("it depends on how the engine decided a near tie, which the engine does not show"); }

Approx abs(const Approx& x) { return {abs(x.value), x.variance, x.rounding}; }
Approx sqrt(const Approx& x) { return apply(kernels::sqrt, Accuracy::kRounded, x); }
Approx exp(const Approx& x) { return apply(kernels::exp, Accuracy::kLibrary, x); }
Approx log(const Approx& x) { return apply(kernels::log, Accuracy::kLibrary, x); }
Approx tanh(const Approx& x) { return s_shaped(kernels::tanh, x); }
Approx erf(const Approx& x) { return s_shaped(kernels::erf, x); }

Approx sigmoid(const Approx& x) {
  return s_shaped([](const Vec& v) { return 1 / (1 + exp(-v)); }, x);
}

Vec sign(const Vec& x) { return select(equal(x, x), less(0, x) - less(x, 0), x); }

Approx square(const Approx& x) {
  Approx y(x.value * x.value, 0, x.rounding);
  if (y.rounding == nullptr) return y;
  y.variance = rounded(*y.rounding, y.value);
  // (x + 8σ)² − x² = 8σ·(2|x| + 8σ)
  if (!x.variance.is_zero()) {
    y.variance = add_square(y.variance, x.variance, 2 * abs(x.value) + sqrt(x.variance) * kBar);
  }
  return y;
}

Approx pow(const Approx& base, double exponent) {
  if (exponent == 1) return base;
  if (exponent == 2) return square(base);
  if (exponent == 0.5) return sqrt(base);
  const auto power = [&](const Vec& x) { return each(x, exponent, [](double a, double b) { return std::pow(a, b); }); };
  Approx y = apply(power, Accuracy::kLibrary, base);
  // The exponent is itself a rounded quotient, such as 1/3.
  if (y.rounding != nullptr) {
    y.variance = add_square(y.variance, std::pow(y.rounding->unit, 2), y.value * log(abs(y.value)));
  }
  return y;
}

Approx sum(const Approx& row) {
  const double y = sum_of(row.value);
  if (row.rounding == nullptr) return y;
  if (!std::isfinite(y)) return {y, 0, row.rounding};
  const Rounding& r = *row.rounding;
  const auto terms = static_cast<double>(row.value.size());
  const double inherited = sum_of(row.variance) * (row.variance.is_uniform() ? terms : 1);
  return {y, inherited + r.of_sum(row.value.size()) * (sum_of_squares(row.value) + y * y) + r.tiny * r.tiny, &r};
}

Approx mean(const Approx& row) { return sum(row) / static_cast<double>(row.value.size()); }

// Each factor adds its relative variance, and each multiplication a rounding.
Approx product_of(const Approx& row) {
  const double y = std::ranges::fold_left(row.value.values(), 1.0, std::multiplies{});
  if (row.rounding == nullptr) return y;
  const Rounding& r = *row.rounding;
  const double inherited = row.variance.is_zero() ? 0 : sum_of(add_square(0, row.variance, 1 / row.value));
  return {y, add_square(r.tiny * r.tiny, inherited + static_cast<double>(row.value.size()) * r.unit * r.unit, y), &r};
}

Approx largest(const Approx& row) {
  const double y = max_of(row.value);
  if (row.variance.is_zero()) return {y, 0, row.rounding};
  return {y, add_square(0, 1 / (kBar * kBar), max_of(row.value - y + sqrt(row.variance) * kBar)), row.rounding};
}

}  // namespace assay::ops
