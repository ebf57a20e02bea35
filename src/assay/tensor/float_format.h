#pragma once

#include <cstdint>
#include <span>

#include "assay/tensor/dtype.h"

namespace assay {

// The layout of a binary floating-point type.
struct FloatFormat {
  enum class Specials : uint8_t {
    kIeee,          // the top exponent holds the infinities and NaNs
    kNanAllOnes,    // no infinity; NaN is all ones
    kNanMinusZero,  // no infinity; NaN takes the place of -0
    kNone,          // finite values only
    kPowerOfTwo,    // an exponent alone: no sign and no zero; NaN is all ones
  };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials = Specials::kIeee;

  // round() then goes towards zero, as some chips do. No type of ONNX's does.
  bool truncates = false;

  // The largest relative error of round().
  [[nodiscard]] double unit_roundoff() const;
  [[nodiscard]] double smallest_normal() const;
  [[nodiscard]] double largest() const;

  // Rounds to nearest, ties to even. Too large a value becomes infinite, whether the format has infinities or not.
  [[nodiscard]] double round(double value) const;

  // Rounds many values, in place if `out` is their own memory. With `flushes`, a subnormal result becomes zero.
  void round(std::span<const double> values, double* out, bool flushes = false) const;

  friend bool operator==(const FloatFormat&, const FloatFormat&) = default;

  // For formats of up to 16 bits. Where there is no infinity it is encoded as NaN, or else as the largest value.
  [[nodiscard]] uint16_t encode(double value) const;
  [[nodiscard]] double decode(uint16_t code) const;
};

// TensorFloat-32, which no tensor stores but which GPUs multiply in.
inline constexpr FloatFormat kTf32{.exponent_bits = 8, .mantissa_bits = 10, .bias = 127};

FloatFormat format_of(DType dtype);

}  // namespace assay
