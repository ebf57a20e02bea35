#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "assay/tensor/dims.h"

namespace assay {

struct Polynomial;

// The size of an axis: a number, a polynomial, or unknown. A polynomial's factors are named sizes, quotients that are
// rounded down, and the smaller or larger of two sizes. To decide those, a named size is taken to be at least 1.
class Dim {
 public:
  Dim(int64_t value = 0) : value_(value) {}  // NOLINT(*-explicit-constructor): a number is a size

  static Dim named(const std::string& name);
  static Dim unknown();

  [[nodiscard]] bool is_number() const { return polynomial_ == nullptr; }
  [[nodiscard]] bool is_unknown() const;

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
  friend struct Polynomial;

  int64_t value_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

Dim smaller(const Dim& a, const Dim& b);
Dim larger(const Dim& a, const Dim& b);

// Whether a ≥ b can be shown, given that each named size is at least `least_named`.
bool is_at_least(const Dim& a, const Dim& b, int64_t least_named = 1);

// Whether two sizes are known, and are surely the same.
inline bool is_same(const Dim& a, const Dim& b) { return !a.is_unknown() && a == b; }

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
