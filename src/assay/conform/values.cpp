#include "assay/conform/values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "assay/base/error.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"

namespace assay::conform {
namespace {

using enum EdgeCase;

constexpr auto kNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ordinary", "ordinary values"},
    {"ties", "ties"},
    {"zeros", "zeros"},
    {"large", "large values"},
    {"largest", "the largest values"},
    {"smallest", "the smallest normal values"},
    {"subnormal", "subnormal values"},
    {"infinity", "infinities"},
    {"nan", "NaN"},
    {"empty", "an empty tensor"},
});

template <class T>
T one_of(std::initializer_list<T> choices, Random& random) {
  return choices.begin()[random.next() % choices.size()];
}

double float_at(EdgeCase edge, const FloatFormat& format, Random& random) {
  const double sign = one_of({1.0, -1.0}, random);
  if (edge == kTies) return sign * one_of({0.5, 1.0, 1.5, 2.5, 2.0, 3.5}, random);
  if (random.next() % 2 == 0 || edge == kOrdinary || edge == kEmpty) return 2 * random.normal();
  const double share = random.uniform();
  switch (edge) {
    case kZeros: return sign * 0;
    case kLarge: return sign * std::min(10 + 190 * share * share, format.largest());
    case kLargest: return sign * format.largest() * one_of({1.0, 0.5 + share / 2, std::exp2(-12 * share)}, random);
    case kSmallest: return sign * format.smallest_normal() * one_of({1.0, 1 + share, std::exp2(12 * share)}, random);
    case kSubnormal: return sign * format.smallest_normal() * (0.1 + 0.8 * share);
    case kInfinity: return sign * INFINITY;
    default: return NAN;
  }
}

int64_t integer_at(EdgeCase edge, DType dtype, Random& random) {
  const int bits = bits_of(dtype) - (is_signed(dtype) ? 1 : 0);
  const auto with_sign = [&](uint64_t size) {
    return static_cast<int64_t>(is_signed(dtype) && random.next() % 2 == 0 ? 0 - size : size);
  };
  const uint64_t largest = UINT64_MAX >> (64 - bits);
  if (edge == kTies) return with_sign(random.next() % 3 & largest);
  if (random.next() % 2 == 0 || edge == kOrdinary || edge == kEmpty)
    return with_sign(1 + random.next() % std::min<uint64_t>(9, largest));
  if (edge == kZeros) return 0;
  if (edge == kLargest)
    return static_cast<int64_t>(one_of({largest, largest - 1, is_signed(dtype) ? ~largest : 0}, random));
  // Just past what float32, 31 or 32 bits, and float64 hold.
  const int place = std::min(one_of({24, 26, 31, 32, 40, 53, 56}, random), bits - 2);
  return with_sign((uint64_t{1} << std::max(place, 0)) + (random.next() % 16 * 2 + 1) % (largest / 2 + 1));
}

}  // namespace

std::string_view name_of(EdgeCase edge) { return kNames.at(std::to_underlying(edge)).first; }
std::string_view describe(EdgeCase edge) { return kNames.at(std::to_underlying(edge)).second; }

EdgeCase edge_named(std::string_view name) {
  std::vector<std::string> names;
  for (const auto& [known, words] : kNames) names.emplace_back(known);
  return static_cast<EdgeCase>(choice_among("the kind of values", name, names));
}

std::span<const EdgeCase> edges_of(DType dtype) {
  static constexpr std::array kOfFloats{kOrdinary, kTies,     kLarge, kSubnormal, kOrdinary, kInfinity, kLargest,
                                        kZeros,    kOrdinary, kEmpty, kNan,       kSmallest, kOrdinary};
  static constexpr std::array kOfIntegers{kOrdinary, kLarge, kTies, kLargest, kOrdinary, kZeros, kEmpty};
  static constexpr std::array kOfOthers{kOrdinary, kOrdinary, kEmpty};
  if (is_float(dtype)) return kOfFloats;
  if (is_integer(dtype)) return kOfIntegers;
  return kOfOthers;
}

bool has(const Tensor& tensor, EdgeCase edge) {
  if (edge == kEmpty || !is_numeric(tensor.dtype())) return edge == kEmpty && tensor.size() == 0;
  const double least = is_float(tensor.dtype()) ? format_of(tensor.dtype()).smallest_normal() : 0;
  return std::ranges::any_of(numbers_of(tensor), [&](double x) {
    switch (edge) {
      case kZeros: return x == 0;
      case kLarge:
      case kLargest: return std::abs(x) >= 10;
      case kSmallest: return x != 0 && std::abs(x) <= 0x1p12 * least;
      case kSubnormal: return x != 0 && std::abs(x) < least;
      case kInfinity: return std::isinf(x);
      case kNan: return std::isnan(x);
      default: return true;
    }
  });
}

Tensor values_of(EdgeCase edge, DType dtype, const Dims& dims, Random& random) {
  const int64_t count = count_of(dims);
  if (dtype == DType::kString) {
    std::vector<std::string_view> strings(count);
    std::ranges::generate(strings, [&] { return one_of({"a", "", "B c", "ab", " a  b ", "größe", "A"}, random); });
    return Tensor::of_strings(dims, strings);
  }
  if (!is_numeric(dtype)) unsupported("arithmetic on {} is not implemented", dtype);
  if (dtype == DType::kBool) return values_between(0, 1, dtype, dims, random);
  if (is_float(dtype)) {
    std::vector<double> values(count);
    std::ranges::generate(values, [&] { return float_at(edge, format_of(dtype), random); });
    return tensor_of(dtype, dims, values);
  }
  std::vector<int64_t> values(count);
  std::ranges::generate(values, [&] { return integer_at(edge, dtype, random); });
  return tensor_of(dtype, dims, values);
}

Tensor values_between(double low, double high, DType dtype, const Dims& dims, Random& random) {
  low = std::max(low, lowest_of(dtype));
  high = std::min(high, highest_of(dtype));
  std::vector<double> values(count_of(dims));
  std::ranges::generate(values, [&] {
    return is_float(dtype) ? low + (high - low) * random.uniform()
                           : std::floor(low + (high - low + 1) * random.uniform());
  });
  return tensor_of(dtype, dims, values);
}

}  // namespace assay::conform
