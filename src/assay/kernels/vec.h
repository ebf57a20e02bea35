#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "assay/tensor/tensor.h"

namespace assay::kernels {

// A piece of a tensor that is short enough for its temporaries to stay in the first-level cache.
inline constexpr int64_t kPiece = 1024;

// A run of float64 values, or one uniform value that stands for a run of any length. Each operation is one call of a
// vector kernel, so a formula written with Vecs reads as mathematics and runs at the CPU's full width.
class Vec {
 public:
  Vec(double uniform = 0) : uniform_(uniform) {}  // NOLINT(*-explicit-constructor): numbers appear in formulas
  Vec(const Vec& other);
  Vec(Vec&& other) noexcept;
  Vec& operator=(Vec other) noexcept;
  ~Vec();

  static Vec uninitialized(int64_t size);
  // `values` must outlive the Vec.
  static Vec view(std::span<const double> values);
  // Reads elements of any numeric tensor, which must outlive the Vec.
  static Vec read(const Tensor& tensor, int64_t begin, int64_t size);

  [[nodiscard]] bool is_uniform() const { return size_ < 0; }
  [[nodiscard]] bool is_zero() const { return is_uniform() && uniform_ == 0; }
  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] double operator[](int64_t i) const { return is_uniform() ? uniform_ : data_[i]; }

  // A uniform Vec gives a span of one value.
  [[nodiscard]] std::span<const double> values() const;
  // Only for the maker of an uninitialized Vec.
  [[nodiscard]] std::span<double> mutable_values() { return {const_cast<double*>(data_), static_cast<size_t>(size_)}; }

  void copy_to(std::span<double> out) const;
  // Writes into `size` elements of any numeric tensor.
  void write_to(Tensor& tensor, int64_t begin, int64_t size) const;

 private:
  struct Block;

  const double* data_ = nullptr;
  int64_t size_ = -1;
  double uniform_ = 0;
  Block* block_ = nullptr;
};

Vec operator-(const Vec& x);
Vec operator+(const Vec& a, const Vec& b);
Vec operator-(const Vec& a, const Vec& b);
Vec operator*(const Vec& a, const Vec& b);
Vec operator/(const Vec& a, const Vec& b);

Vec abs(const Vec& x);
Vec sqrt(const Vec& x);
Vec floor(const Vec& x);
Vec ceil(const Vec& x);
Vec round(const Vec& x);  // ties to even
Vec exp(const Vec& x);
Vec expm1(const Vec& x);
Vec log(const Vec& x);
Vec log1p(const Vec& x);
Vec tanh(const Vec& x);
Vec erf(const Vec& x);
Vec sin(const Vec& x);
Vec cos(const Vec& x);

// These propagate NaN.
Vec max(const Vec& a, const Vec& b);
Vec min(const Vec& a, const Vec& b);

// These give 1 or 0.
Vec is_finite(const Vec& x);
Vec less(const Vec& a, const Vec& b);
Vec less_or_equal(const Vec& a, const Vec& b);
Vec equal(const Vec& a, const Vec& b);

Vec select(const Vec& condition, const Vec& if_true, const Vec& if_false);

// sum + weight·x², where an x that is not finite adds nothing. Variances are built from this.
Vec add_square(const Vec& sum, const Vec& weight, const Vec& x);

// One element at a time, for rare functions that have no kernel.
Vec each(const Vec& a, const Vec& b, const std::function<double(double, double)>& function);

// A uniform Vec counts as one value.
double sum_of(const Vec& x);
double sum_of_squares(const Vec& x);
double max_of(const Vec& x);
double min_of(const Vec& x);

// Calls body(begin, size) for the pieces of [0, count), on all threads.
void for_each_piece(int64_t count, const std::function<void(int64_t, int64_t)>& body);

}  // namespace assay::kernels
