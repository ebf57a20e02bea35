#include "assay/tensor/dtype.h"

#include <array>
#include <cmath>
#include <utility>

#include "assay/base/error.h"
#include "assay/tensor/float_format.h"

namespace assay {
namespace {

enum class NumberKind : uint8_t { kOther, kFloat, kSigned, kUnsigned };
using enum NumberKind;

struct Traits {
  std::string_view name;
  int bits;
  NumberKind kind;
};

constexpr auto kTraits = std::to_array<Traits>({
    {"undefined", 0, kOther},      {"float32", 32, kFloat},   {"uint8", 8, kUnsigned},
    {"int8", 8, kSigned},          {"uint16", 16, kUnsigned}, {"int16", 16, kSigned},
    {"int32", 32, kSigned},        {"int64", 64, kSigned},    {"string", 8 * sizeof(void*), kOther},
    {"bool", 8, kOther},           {"float16", 16, kFloat},   {"float64", 64, kFloat},
    {"uint32", 32, kUnsigned},     {"uint64", 64, kUnsigned}, {"complex64", 64, kOther},
    {"complex128", 128, kOther},   {"bfloat16", 16, kFloat},  {"float8e4m3fn", 8, kFloat},
    {"float8e4m3fnuz", 8, kFloat}, {"float8e5m2", 8, kFloat}, {"float8e5m2fnuz", 8, kFloat},
    {"uint4", 4, kUnsigned},       {"int4", 4, kSigned},      {"float4e2m1", 4, kFloat},
    {"float8e8m0", 8, kFloat},     {"uint2", 2, kUnsigned},   {"int2", 2, kSigned},
    {"float6e2m3", 6, kFloat},     {"float6e3m2", 6, kFloat}, {"sequence", 0, kOther},
    {"none", 0, kOther},
});

const Traits& traits(DType dtype) { return kTraits.at(std::to_underlying(dtype)); }

}  // namespace

DType dtype_from_onnx(int64_t code) {
  if (code < 0 || std::cmp_greater_equal(code, std::to_underlying(DType::kSequence)))
    unsupported("element type {} is unknown", code);
  return static_cast<DType>(code);
}

std::string_view name_of(DType dtype) { return traits(dtype).name; }
int bits_of(DType dtype) { return traits(dtype).bits; }
bool is_float(DType dtype) { return traits(dtype).kind == kFloat; }
bool is_signed(DType dtype) { return traits(dtype).kind == kSigned; }
bool is_unsigned(DType dtype) { return traits(dtype).kind == kUnsigned; }

double lowest_of(DType dtype) {
  if (is_float(dtype)) return -highest_of(dtype);
  return is_signed(dtype) ? -std::ldexp(1.0, bits_of(dtype) - 1) : 0;
}

double highest_of(DType dtype) {
  if (is_float(dtype)) return format_of(dtype).largest();
  if (dtype == DType::kBool) return 1;
  const double past = std::ldexp(1.0, bits_of(dtype) - (is_signed(dtype) ? 1 : 0));
  return std::floor(std::nextafter(past, 0.0));
}

}  // namespace assay

std::format_context::iterator std::formatter<assay::DType>::format(assay::DType dtype,
                                                                   std::format_context& context) const {
  return std::formatter<std::string_view>::format(assay::name_of(dtype), context);
}
