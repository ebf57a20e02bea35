#include "assay/ir/empty_axes.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "assay/base/text.h"
#include "assay/ir/polynomial.h"

namespace assay {
namespace {

using Kind = Factor::Kind;

// Each name that may be 0 doubles the cases.
constexpr int kMostSplits = 4;

Dim joined(Kind kind, const Dim& a, const Dim& b) {
  if (kind == Kind::kQuotient) return b == 0 ? Dim::unknown() : a / b;
  if (kind == Kind::kBroadcast) return broadcast_size(a, b);
  if (kind == Kind::kNonzero) return nonzero_or(a, b);
  return kind == Kind::kSmaller ? smaller(a, b) : larger(a, b);
}

// Computes the size again, with what `replace` gives for each named factor.
Dim rebuilt(const Dim& dim, const std::function<Dim(const Factor&)>& replace) {
  if (dim.is_number() || dim.is_unknown()) return dim;
  Dim sum;
  for (const auto& [factors, coefficient] : Polynomial::of(dim)) {
    Dim term = coefficient;
    for (const Factor& f : factors)
      term =
          term * (f.kind == Kind::kNamed ? replace(f) : joined(f.kind, rebuilt(f.a, replace), rebuilt(f.b, replace)));
    sum = sum + term;
  }
  return sum;
}

// Empty if there is none.
std::string possibly_empty_name_in(const Dim& dim) {
  if (dim.is_number()) return {};
  for (const Factor& f : Polynomial::of(dim) | std::views::keys | std::views::join) {
    if (f.may_be_zero) return f.spelling;
    for (const Dim& operand : {f.a, f.b}) {
      if (std::string name = possibly_empty_name_in(operand); !name.empty()) return name;
    }
  }
  return {};
}

bool vanishes_with(const Dim& a, const Dim& b, int splits) {
  if (a == 0 || is_at_least(b, 1) || is_at_least(b, a)) return true;
  if (a.is_unknown() || b.is_unknown() || b == 0) return false;
  if (is_same(a / b * b, a)) return true;
  const std::string name = possibly_empty_name_in(b);
  return !name.empty() && splits > 0 && std::ranges::all_of(Shape{0, Dim::named(name)}, [&](const Dim& value) {
    return vanishes_with(substituted(a, name, value), substituted(b, name, value), splits - 1);
  });
}

// Whether `part` is one of the sizes that were broadcast to `whole`.
bool is_part_of(const Dim& part, const Dim& whole) {
  if (part == whole) return true;
  const Polynomial::Terms terms = Polynomial::of(whole);
  if (terms.size() != 1 || terms.begin()->second != 1 || terms.begin()->first.size() != 1) return false;
  const Factor& f = terms.begin()->first[0];
  return f.kind == Kind::kBroadcast && (is_part_of(part, f.a) || is_part_of(part, f.b));
}

}  // namespace

Type possibly_empty(Type type, const std::set<std::string>& filled) {
  if (!type.shape) return type;
  for (Dim& dim : *type.shape) {
    dim = rebuilt(dim, [&](Factor named) {
      named.may_be_zero = !filled.contains(named.spelling);
      return Polynomial::make(std::move(named));
    });
  }
  return type;
}

Dim substituted(const Dim& dim, const std::string& name, const Dim& value) {
  return rebuilt(dim, [&](const Factor& named) { return named.spelling == name ? value : Polynomial::make(named); });
}

bool vanishes_with(const Dim& a, const Dim& b) { return vanishes_with(a, b, kMostSplits); }

Dim broadcast_size(const Dim& a, const Dim& b) {
  if (a.is_number() || b.is_number()) return a == 1 || (b.is_number() && b != 1) ? b : a;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (is_part_of(b, a)) return a;
  if (is_part_of(a, b)) return b;
  if (vanishes_with(a, b) && vanishes_with(b, a)) return larger(a, b);
  const auto [first, second] = std::minmax({a.to_text(), b.to_text()});
  return Polynomial::make(Factor{text("broadcast({},{})", first, second), Kind::kBroadcast, a, b});
}

Dim nonzero_or(const Dim& size, const Dim& other) {
  if (size == 0) return other;
  if (size.is_number() || size.is_unknown() || vanishes_with(other, size)) return size;
  if (other.is_unknown()) return other;
  return Polynomial::make(Factor{text("nonzero({},{})", size.to_text(), other.to_text()), Kind::kNonzero, size, other});
}

}  // namespace assay
