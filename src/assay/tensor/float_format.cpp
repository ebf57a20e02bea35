#include "assay/tensor/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "assay/tensor/round_lanes.h"

namespace assay {
namespace {

using enum FloatFormat::Specials;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// These two are std::ldexp(1, n) and std::ilogb() for normal numbers, at a tenth of the cost.
double two_to(int exponent) { return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52); }
int exponent_of(double positive) { return static_cast<int>(std::bit_cast<uint64_t>(positive) >> 52) - 1023; }

}  // namespace

double FloatFormat::unit_roundoff() const { return two_to((truncates ? 0 : -1) - mantissa_bits); }

double FloatFormat::smallest_normal() const { return two_to((specials == kPowerOfTwo ? 0 : 1) - bias); }

double FloatFormat::largest() const {
  const int reserved_exponents = specials == kIeee || specials == kPowerOfTwo ? 1 : 0;
  const double steps_below_two = specials == kNanAllOnes ? 2 : 1;
  return (2 - steps_below_two * two_to(-mantissa_bits)) * two_to((1 << exponent_bits) - 1 - reserved_exponents - bias);
}

double FloatFormat::round(double value) const {
  if (!std::isfinite(value)) return value;
  const double last_place = two_to(exponent_of(std::max(std::abs(value), smallest_normal()))) * two_to(-mantissa_bits);
  const double steps = value / last_place;
  const double rounded = (truncates ? std::trunc(steps) : std::nearbyint(steps)) * last_place;
  return std::abs(rounded) > largest() ? std::copysign(kInfinity, value) : rounded;
}

void FloatFormat::round(std::span<const double> values, double* out, bool flushes) const {
  const double flushed_below = flushes ? smallest_normal() : 0;
  if (truncates) {
    std::ranges::transform(values, out, [&](double x) { return std::abs(x) < flushed_below ? 0 * x : round(x); });
    return;
  }
  if (!flushes && *this == format_of(DType::kFloat32)) {
    std::ranges::transform(values, out, [](double x) { return static_cast<float>(x); });
    return;
  }
  round_to_nearest(values, out, {smallest_normal(), largest(), two_to(52 - mantissa_bits), flushed_below});
}

uint16_t FloatFormat::encode(double value) const {
  const unsigned sign_bit = 1U << (exponent_bits + mantissa_bits);
  const unsigned sign = std::signbit(value) ? sign_bit : 0;
  double magnitude = std::abs(round(value));
  if (!std::isfinite(magnitude)) {
    const unsigned top_exponent = sign_bit - (1U << mantissa_bits);
    switch (specials) {
      case kIeee: return sign | top_exponent | (std::isnan(value) ? 1U << (mantissa_bits - 1) : 0);
      case kNanAllOnes: return sign | (sign_bit - 1);
      case kNanMinusZero: return sign_bit;
      case kPowerOfTwo: return sign_bit - 1;
      case kNone: magnitude = largest();
    }
  }
  if (specials == kPowerOfTwo) return std::ilogb(std::max(magnitude, smallest_normal())) + bias;
  if (magnitude == 0 && specials == kNanMinusZero) return 0;
  // A normal value's leading one adds the last 1 to its exponent field.
  const int exponent = exponent_of(std::max(magnitude, smallest_normal()));
  const auto significand = static_cast<unsigned>(magnitude * two_to(mantissa_bits - exponent));
  return sign | ((static_cast<unsigned>(exponent + bias - 1) << mantissa_bits) + significand);
}

double FloatFormat::decode(uint16_t code) const {
  const int sign_bit = 1 << (exponent_bits + mantissa_bits);
  const int magnitude = code & (sign_bit - 1);
  const int exponent = magnitude >> mantissa_bits;
  const int mantissa = magnitude & ((1 << mantissa_bits) - 1);
  const double sign = (code & sign_bit) != 0 ? -1 : 1;

  if (specials == kPowerOfTwo) return magnitude == sign_bit - 1 ? kNan : std::ldexp(1.0, exponent - bias);
  if (specials == kIeee && exponent == (1 << exponent_bits) - 1) return mantissa == 0 ? sign * kInfinity : kNan;
  if (specials == kNanAllOnes && magnitude == sign_bit - 1) return kNan;
  if (specials == kNanMinusZero && std::cmp_equal(code, sign_bit)) return kNan;
  const int significand = exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits);
  return sign * significand * two_to(std::max(exponent, 1) - bias - mantissa_bits);
}

FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat64: return {11, 52, 1023};
    case DType::kFloat32: return {8, 23, 127};
    case DType::kFloat16: return {5, 10, 15};
    case DType::kBfloat16: return {8, 7, 127};
    case DType::kFloat8E4M3FN: return {4, 3, 7, kNanAllOnes};
    case DType::kFloat8E4M3FNUZ: return {4, 3, 8, kNanMinusZero};
    case DType::kFloat8E5M2: return {5, 2, 15};
    case DType::kFloat8E5M2FNUZ: return {5, 2, 16, kNanMinusZero};
    case DType::kFloat6E2M3: return {2, 3, 1, kNone};
    case DType::kFloat6E3M2: return {3, 2, 3, kNone};
    case DType::kFloat4E2M1: return {2, 1, 1, kNone};
    case DType::kFloat8E8M0: return {8, 0, 127, kPowerOfTwo};
    default: throw std::logic_error("not a floating-point type");
  }
}

}  // namespace assay
