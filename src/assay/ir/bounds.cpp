#include <algorithm>

#include "assay/base/error.h"
#include "assay/ir/polynomial.h"

// Which of two symbolic sizes is the larger.
namespace assay {
namespace {

using Kind = Factor::Kind;

// Each step replaces one factor by what bounds it, in up to two ways.
constexpr int kMostSteps = 4;

std::optional<Dim> lowest(const Dim& dim, int64_t least_named);

std::optional<Dim> lowest(const Factor& factor, int64_t least_named) {
  if (factor.kind == Kind::kNamed) return factor.may_be_zero ? 0 : least_named;
  const std::optional<Dim> a = lowest(factor.a, least_named);
  const std::optional<Dim> b = lowest(factor.b, least_named);
  if (factor.kind == Kind::kLarger && (!a || !b)) return a ? a : b;
  if (!a || !b) return std::nullopt;
  if (factor.kind == Kind::kNonzero) return smaller(*a == 0 ? 1 : *a, *b);
  if (factor.kind != Kind::kQuotient) return factor.kind == Kind::kLarger ? larger(*a, *b) : smaller(*a, *b);
  if (a->value() < 0 || b->value() < 0) return std::nullopt;
  return factor.b.is_number() ? *a / *b : 0;
}

// A number, if the size grows with each of its factors.
std::optional<Dim> lowest(const Dim& dim, int64_t least_named) {
  Dim sum;
  for (const auto& [factors, coefficient] : Polynomial::of(dim)) {
    Dim term = coefficient;
    for (const Factor& factor : factors) {
      const std::optional<Dim> low = lowest(factor, least_named);
      if (coefficient < 0 || !low || (low->value() < 0 && factors.size() > 1)) return std::nullopt;
      term = term * *low;
    }
    sum = sum + term;
  }
  return sum;
}

bool is_never_negative(const Dim& dim, int64_t least_named, int steps) {
  if (dim.is_unknown()) return false;
  if (const std::optional<Dim> low = lowest(dim, least_named); low && low->value() >= 0) return true;
  if (steps == 0) return false;
  const auto holds = [&](const Dim& other) { return is_never_negative(other, least_named, steps - 1); };
  for (const auto& [factors, c] : Polynomial::of(dim)) {
    if (factors.size() != 1 || factors[0].kind == Kind::kNamed) continue;
    const Factor& f = factors[0];
    const Dim rest = dim - Polynomial::make(f) * c;
    if (f.kind != Kind::kQuotient) {
      const bool needs_both = f.kind != (c > 0 ? Kind::kLarger : Kind::kSmaller);
      const bool with_a = holds(rest + f.a * c);
      return with_a == needs_both ? holds(rest + f.b * c) : with_a;
    }
    // a − b < b·floor(a/b) ≤ a, and a whole number above −1 is not negative.
    if (f.b.is_number() && f.b.value() > 0) return holds(rest * f.b + (c > 0 ? f.a - f.b + 1 : f.a) * c + f.b - 1);
  }
  return false;
}

Dim extreme(Kind kind, const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (is_at_least(a, b)) return kind == Kind::kLarger ? a : b;
  if (is_at_least(b, a)) return kind == Kind::kLarger ? b : a;
  std::vector<std::string> both{a.to_text(), b.to_text()};
  std::ranges::sort(both);
  return Polynomial::make(Factor{text("{}({})", kind == Kind::kLarger ? "max" : "min", join(both, ",")), kind, a, b});
}

}  // namespace

bool is_at_least(const Dim& a, const Dim& b, int64_t least_named) {
  if (a.is_number() && b.is_number()) return a.value() >= b.value();
  try {
    return is_never_negative(a - b, least_named, kMostSteps);
  } catch (const Error&) {
    return false;  // A bound has overflowed.
  }
}

Dim smaller(const Dim& a, const Dim& b) { return extreme(Kind::kSmaller, a, b); }

Dim larger(const Dim& a, const Dim& b) { return extreme(Kind::kLarger, a, b); }

}  // namespace assay
