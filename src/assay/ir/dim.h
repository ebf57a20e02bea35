#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/tensor/dims.h"

namespace assay {

// The size of an axis: a number, a polynomial in named sizes, or unknown. What is no polynomial, such as a division
// with a remainder, becomes a name of its own, spelt as the expression.
class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}  // NOLINT(*-explicit-constructor): a number is a size

  static Dim named(const std::string& name);
  static Dim unknown();

  [[nodiscard]] bool is_number() const { return terms_ == nullptr; }
  [[nodiscard]] bool is_unknown() const { return terms_ != nullptr && terms_->empty(); }

  // Only for is_number().
  [[nodiscard]] int64_t value() const;

  // "3", "2*seq+1", "?"
  [[nodiscard]] std::string to_text() const;

  // Whether two sizes are written alike. Unequal symbols may still stand for one number: see conflict().
  friend bool operator==(const Dim& a, const Dim& b);

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Rounds down.
  friend Dim operator/(const Dim& a, const Dim& b);

 private:
  // From a sorted product of names to its nonzero coefficient.
  using Terms = std::map<std::vector<std::string>, int64_t>;

  explicit Dim(Terms terms);
  [[nodiscard]] Terms terms() const;
  [[nodiscard]] std::optional<Dim> divide_exactly(const Dim& divisor) const;

  int64_t value_ = 0;
  std::shared_ptr<const Terms> terms_;
};

// Whether two sizes certainly differ.
bool conflict(const Dim& a, const Dim& b);

using Shape = std::vector<Dim>;

// Whether two shapes have one rank, and no sizes that conflict.
bool may_be_equal(const Shape& a, const Shape& b);

Shape shape_of(std::span<const int64_t> dims);
std::optional<Dims> dims_of(std::span<const Dim> shape);
Dim product(std::span<const Dim> shape);

// "[batch,3,224,224]"
std::string to_text(std::span<const Dim> shape);

}  // namespace assay
