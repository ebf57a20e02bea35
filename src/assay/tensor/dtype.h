#pragma once

#include <cstdint>
#include <format>
#include <string_view>

namespace assay {

// Numbered as in ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  kUndefined,
  kFloat32,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kFloat64,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
  kFloat6E2M3,
  kFloat6E3M2,

  // Not ONNX's: the types of a Tensor that stands for a sequence, and for an optional that holds nothing.
  kSequence,
  kNone,
};

// Throws for a number that ONNX does not define.
DType dtype_from_onnx(int64_t code);

std::string_view name_of(DType dtype);
int bits_of(DType dtype);

bool is_float(DType dtype);
bool is_signed(DType dtype);    // signed integers
bool is_unsigned(DType dtype);  // unsigned integers, without bool
inline bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }
inline bool is_numeric(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == DType::kBool; }

// The finite range of a numeric type.
double lowest_of(DType dtype);
double highest_of(DType dtype);

}  // namespace assay

template <>
struct std::formatter<assay::DType> : std::formatter<std::string_view> {
  std::format_context::iterator format(assay::DType dtype, std::format_context& context) const;
};
