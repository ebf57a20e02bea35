#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

// Loops over float64 arrays, compiled for several instruction sets and chosen when the program runs.
// Operators reach them through Vec.
namespace assay::kernels::simd {

// An array, or one value that stands for every element.
struct Source {
  const double* data;
  bool is_uniform;
};

enum class Map : uint8_t {
  // Functions of a.
  kNegate,
  kAbs,
  kSqrt,
  kFloor,
  kCeil,
  kRound,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kErf,
  kSin,
  kCos,
  kIsFinite,
  // Functions of a and b. Comparisons give 1 or 0, and kMax and kMin propagate NaN.
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMax,
  kMin,
  kLess,
  kLessOrEqual,
  kEqual,
  // Functions of a, b and c.
  kSelect,     // a != 0 ? b : c
  kAddSquare,  // a + b·c², leaving out a c that is not finite
};

void map(Map function, Source a, Source b, Source c, std::span<double> out);

enum class Fold : uint8_t { kSum, kSumOfSquares, kMax, kMin };

double fold(Fold function, std::span<const double> values);

// Puts variance + weight·value² into float32, divided by a scale that it returns. The largest result is from 1 to 2⁵⁶,
// and a nonzero one at least 2⁻⁶⁰, so that a sum of products neither overflows nor underflows. `variance` may be null.
double scaled_squares(const double* values, const double* variance, double weight, std::span<float> out);

}  // namespace assay::kernels::simd
