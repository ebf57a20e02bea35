#include "assay/ir/dim.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>
#include <stdexcept>

#include "assay/base/error.h"

namespace assay {
namespace {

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

std::string bracketed(const Dim& dim) {
  const std::string written = dim.to_text();
  return written.find_first_of("+-*/") == std::string::npos ? written : "(" + written + ")";
}

}  // namespace

Dim::Dim(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.empty()) return;
  if (terms.size() == 1 && terms.begin()->first.empty()) {
    value_ = terms.begin()->second;
    return;
  }
  const auto is_long = [](const auto& term) { return term.first.size() > kMostFactors; };
  if (terms.size() > kMostTerms || std::ranges::any_of(terms, is_long)) terms.clear();
  terms_ = std::make_shared<const Terms>(std::move(terms));
}

Dim Dim::named(const std::string& name) { return Dim(Terms{{{name}, 1}}); }

Dim Dim::unknown() {
  Dim dim;
  dim.terms_ = std::make_shared<const Terms>();
  return dim;
}

int64_t Dim::value() const {
  if (!is_number()) throw std::logic_error("a symbolic size was used as a number");
  return value_;
}

Dim::Terms Dim::terms() const { return is_number() ? Terms{{{}, value_}} : *terms_; }

std::string Dim::to_text() const {
  if (is_number()) return std::to_string(value_);
  if (is_unknown()) return "?";
  std::string written;
  for (const auto& [names, coefficient] : *terms_ | std::views::reverse) {
    if (coefficient > 0 && !written.empty()) written += '+';
    if (names.empty()) {
      written += std::to_string(coefficient);
    } else if (coefficient == 1 || coefficient == -1) {
      written += (coefficient < 0 ? "-" : "") + join(names, "*");
    } else {
      written += text("{}*{}", coefficient, join(names, "*"));
    }
  }
  return written;
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.is_number() || b.is_number()) return a.is_number() && b.is_number() && a.value_ == b.value_;
  return *a.terms_ == *b.terms_;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return add(a.value_, b.value_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  Dim::Terms sum = a.terms();
  for (const auto& [names, coefficient] : b.terms()) sum[names] = add(sum[names], coefficient);
  return Dim(std::move(sum));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return multiply(a.value_, b.value_);
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  Dim::Terms product;
  for (const auto& [a_names, a_coefficient] : a.terms()) {
    for (const auto& [b_names, b_coefficient] : b.terms()) {
      std::vector<std::string> names;
      std::ranges::merge(a_names, b_names, std::back_inserter(names));
      product[names] = add(product[names], multiply(a_coefficient, b_coefficient));
    }
  }
  return Dim(std::move(product));
}

std::optional<Dim> Dim::divide_exactly(const Dim& divisor) const {
  const Terms divisor_terms = divisor.terms();
  if (divisor_terms.size() != 1) return *this == divisor ? std::optional<Dim>(1) : std::nullopt;
  const auto& [by_names, by] = *divisor_terms.begin();
  Terms quotient;
  for (const auto& [names, coefficient] : terms()) {
    if ((by != -1 && coefficient % by != 0) || !std::ranges::includes(names, by_names)) return std::nullopt;
    std::vector<std::string> left;
    std::ranges::set_difference(names, by_names, std::back_inserter(left));
    quotient[left] = by == -1 ? multiply(coefficient, -1) : coefficient / by;
  }
  return Dim(std::move(quotient));
}

Dim operator/(const Dim& a, const Dim& b) {
  if (b == 0) invalid_model("the size {} is divided by zero", a.to_text());
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (a.is_number() && b.is_number()) {
    if (b == -1) return a * b;
    const bool rounded_up = a.value_ % b.value_ != 0 && (a.value_ < 0) != (b.value_ < 0);
    return a.value_ / b.value_ - (rounded_up ? 1 : 0);
  }
  if (auto quotient = a.divide_exactly(b)) return *quotient;
  const std::string name = text("floor({}/{})", bracketed(a), bracketed(b));
  return name.size() > kLongestName ? Dim::unknown() : Dim::named(name);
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
