#include "assay/ir/dim.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <iterator>
#include <numeric>
#include <ranges>
#include <set>
#include <stdexcept>

#include "assay/base/error.h"
#include "assay/ir/polynomial.h"

namespace assay {
namespace {

using Terms = Polynomial::Terms;

// Past these limits an expression tells nothing, and a model could make it grow without bound.
constexpr size_t kMostTerms = 16;
constexpr size_t kMostFactors = 16;
constexpr size_t kLongestName = 256;

int64_t add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) invalid_model("the size {} + {} is too large", a, b);
  return sum;
}

int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) invalid_model("the size {} * {} is too large", a, b);
  return product;
}

// Exporters write words such as "None", and signs such as "?" or "-1", for every dynamic size alike. Those say nothing
// on which sizes are equal. A numbered name, such as "unk__12", does.
bool is_placeholder(const std::string& name) {
  static const std::set<std::string_view> kWords{"any",          "auto",        "dyn",        "dynamic",
                                                 "dynamicaxes",  "dynamicaxis", "dynamicdim", "dynamicdimension",
                                                 "dynamicshape", "dynamicsize", "nan",        "nil",
                                                 "none",         "null",        "undef",      "undefined",
                                                 "unk",          "unknown",     "unknowndim", "unnamed",
                                                 "unspecified",  "var",         "variable"};
  std::string word = lowercase(name);
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0 || c > 127; };
  std::erase_if(word, [&](unsigned char c) { return !is_letter(c) && std::isdigit(c) == 0; });
  return std::ranges::none_of(word, is_letter) || kWords.contains(word);
}

std::string bracketed(const Dim& dim) {
  const std::string written = dim.to_text();
  return written.find_first_of("+-*/") == std::string::npos ? written : "(" + written + ")";
}

// Exporters write whole expressions as names.
std::string as_factor(const Factor& factor) {
  const bool is_compound =
      factor.kind == Factor::Kind::kNamed && factor.spelling.find_first_of("+-") != std::string::npos;
  return is_compound ? "(" + factor.spelling + ")" : factor.spelling;
}

std::optional<Dim> divide_exactly(Dim rest, const Dim& divisor) {
  const auto [by_factors, by] = *Polynomial::of(divisor).begin();
  Dim quotient;
  for (size_t step = 0; rest != 0; ++step) {
    if (rest.is_unknown() || step == kMostTerms) return std::nullopt;
    const auto [factors, coefficient] = *Polynomial::of(rest).begin();
    if ((by != -1 && coefficient % by != 0) || !std::ranges::includes(factors, by_factors)) return std::nullopt;
    Product left;
    std::ranges::set_difference(factors, by_factors, std::back_inserter(left));
    const Dim term = Polynomial::make(Terms{{left, (Dim(coefficient) / by).value()}});
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}

Dim quotient_of(const Dim& a, const Dim& b) {
  return Polynomial::make(Factor{text("floor({}/{})", bracketed(a), bracketed(b)), Factor::Kind::kQuotient, a, b});
}

// In one form, so that two paths through strided layers give sizes that are written alike. The remainder of the
// constant stays inside, and nested quotients become one.
Dim divide_by_number(const Dim& a, int64_t divisor) {
  Terms whole;
  Terms inside;
  int64_t common = divisor;
  for (const auto& [factors, coefficient] : Polynomial::of(a)) {
    if (factors.empty()) continue;
    const bool divides = coefficient % divisor == 0;
    (divides ? whole : inside)[factors] = divides ? coefficient / divisor : coefficient;
    common = std::gcd(common, coefficient % divisor);
  }
  const Dim outside = Polynomial::make(whole);
  const Dim rest = Polynomial::make(inside);
  const Dim constant = a - outside * divisor - rest;
  if (inside.empty()) return outside + constant / divisor;
  if (common > 1) return outside + (rest / common + constant / common) / (divisor / common);
  for (const auto& [factors, coefficient] : inside) {
    const Factor& inner = factors[0];
    if (factors.size() > 1 || coefficient != 1 || inner.kind != Factor::Kind::kQuotient) continue;
    if (!inner.b.is_number() || inner.b.value() < 1 || inner.b.value() > INT32_MAX / divisor) continue;
    return outside + (inner.a + (rest + constant - Polynomial::make(inner)) * inner.b) / (inner.b * divisor);
  }
  const Dim carried = constant / divisor;
  return outside + carried + quotient_of(rest + constant - carried * divisor, divisor);
}

}  // namespace

Terms Polynomial::of(const Dim& dim) { return dim.is_number() ? Terms{{{}, dim.value_}} : dim.polynomial_->terms; }

Dim Polynomial::make(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.empty()) return 0;
  if (terms.begin()->first.empty()) return terms.begin()->second;
  if (terms.size() > kMostTerms || terms.begin()->first.size() > kMostFactors) return Dim::unknown();
  Dim dim;
  dim.polynomial_ = std::make_shared<const Polynomial>(std::move(terms));
  return dim;
}

Dim Polynomial::make(Factor factor) {
  if (factor.kind != Factor::Kind::kNamed && factor.spelling.size() > kLongestName) return Dim::unknown();
  return make(Terms{{{std::move(factor)}, 1}});
}

Dim Dim::named(const std::string& name) { return is_placeholder(name) ? unknown() : Polynomial::make(Factor{name}); }

Dim Dim::unknown() {
  Dim dim;
  dim.polynomial_ = std::make_shared<const Polynomial>();
  return dim;
}

bool Dim::is_unknown() const { return polynomial_ != nullptr && polynomial_->terms.empty(); }

int64_t Dim::value() const {
  if (!is_number()) throw std::logic_error("a symbolic size was used as a number");
  return value_;
}

std::string Dim::to_text() const {
  if (is_number()) return std::to_string(value_);
  if (is_unknown()) return "?";
  std::string written;
  for (const auto& [factors, coefficient] : polynomial_->terms) {
    if (polynomial_->terms.size() == 1 && factors.size() == 1 && coefficient == 1) return factors[0].spelling;
    if (coefficient > 0 && !written.empty()) written += '+';
    std::vector<std::string> parts;
    std::ranges::transform(factors, std::back_inserter(parts), as_factor);
    if (factors.empty()) {
      written += std::to_string(coefficient);
    } else if (coefficient == 1 || coefficient == -1) {
      written += (coefficient < 0 ? "-" : "") + join(parts, "*");
    } else {
      written += text("{}*{}", coefficient, join(parts, "*"));
    }
  }
  return written;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.is_number() || b.is_number()) return a.is_number() && b.is_number() && a.value_ == b.value_;
  return a.polynomial_ == b.polynomial_ || a.polynomial_->terms == b.polynomial_->terms;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return add(a.value_, b.value_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Terms sum = Polynomial::of(a);
  for (const auto& [factors, coefficient] : Polynomial::of(b)) sum[factors] = add(sum[factors], coefficient);
  return Polynomial::make(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return multiply(a.value_, b.value_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Terms product;
  const Terms others = Polynomial::of(b);
  for (const auto& [a_factors, a_coefficient] : Polynomial::of(a)) {
    for (const auto& [b_factors, b_coefficient] : others) {
      Product factors;
      std::ranges::merge(a_factors, b_factors, std::back_inserter(factors));
      int64_t& coefficient = product[std::move(factors)];
      coefficient = add(coefficient, multiply(a_coefficient, b_coefficient));
    }
  }
  return Polynomial::make(std::move(product));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (b == 0) invalid_model("the size {} is divided by zero", a.to_text());
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a.is_number() && b.is_number()) {
    if (b == -1) return a * b;
    const bool rounded_up = a.value_ % b.value_ != 0 && (a.value_ < 0) != (b.value_ < 0);
    return a.value_ / b.value_ - (rounded_up ? 1 : 0);
  }
  if (auto quotient = divide_exactly(a, b)) return *quotient;
  if (!b.is_number()) return quotient_of(a, b);
  return b.value_ > 0 ? divide_by_number(a, b.value_) : (a * -1) / (b * -1);
}

bool conflict(const Dim& a, const Dim& b) { return a.is_number() && b.is_number() && a != b; }

bool may_be_equal(const Shape& a, const Shape& b) { return std::ranges::equal(a, b, std::not_fn(conflict)); }

Shape shape_of(std::span<const int64_t> dims) { return {dims.begin(), dims.end()}; }

std::optional<Dims> dims_of(std::span<const Dim> shape) {
  Dims dims;
  for (const Dim& dim : shape) {
    if (!dim.is_number()) return std::nullopt;
    dims.push_back(dim.value());
  }
  return dims;
}

Dim product(std::span<const Dim> shape) { return std::ranges::fold_left(shape, Dim(1), std::multiplies{}); }

std::string to_text(std::span<const Dim> shape) {
  std::vector<std::string> parts;
  for (const Dim& dim : shape) parts.push_back(dim.to_text());
  return "[" + join(parts, ",") + "]";
}

}  // namespace assay
