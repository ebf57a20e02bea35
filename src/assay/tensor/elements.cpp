#include "assay/tensor/elements.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <mutex>
#include <utility>

#include "assay/base/error.h"
#include "assay/base/parallel.h"
#include "assay/tensor/float_format.h"
#include "assay/tensor/widen.h"

namespace assay {
namespace {

// Calls `visit` with a value of the C++ type for `dtype`, if there is one.
template <class Visit>
bool with_native_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kFloat32: visit(float{}); break;
    case DType::kFloat64: visit(double{}); break;
    case DType::kInt8: visit(int8_t{}); break;
    case DType::kInt16: visit(int16_t{}); break;
    case DType::kInt32: visit(int32_t{}); break;
    case DType::kInt64: visit(int64_t{}); break;
    case DType::kUint8: visit(uint8_t{}); break;
    case DType::kUint16: visit(uint16_t{}); break;
    case DType::kUint32: visit(uint32_t{}); break;
    case DType::kUint64: visit(uint64_t{}); break;
    case DType::kBool: visit(bool{}); break;
    default:
      if (!is_numeric(dtype)) unsupported("arithmetic on {} is not implemented", dtype);
      return false;
  }
  return true;
}

// static_cast, but defined for every value.
template <class To, class From>
To cast(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    if (value >= From{0x1p63} && value < From{0x1p64}) return static_cast<To>(static_cast<uint64_t>(value));
    return static_cast<To>(std::abs(value) < From{0x1p63} ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
T load(const char* data, int64_t index) {
  std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return static_cast<T>(value);
}

// Codes follow each other from the lowest bit on, so one of 6 bits may end in the next byte.
unsigned load_code(const char* data, int64_t index, int bits) {
  if (bits == 16) return load<uint16_t>(data, index);
  const int64_t byte = index * bits / 8;
  const auto shift = index * bits % 8;
  const unsigned next = shift + bits > 8 ? load<uint8_t>(data, byte + 1) : 0;
  return ((load<uint8_t>(data, byte) | next << 8) >> shift) & ((1U << bits) - 1);
}

void store_code(char* data, int64_t index, int bits, uint16_t code) {
  if (bits == 16) {
    std::memcpy(data + 2 * index, &code, 2);
    return;
  }
  const auto shift = index * bits % 8;
  const unsigned mask = ((1U << bits) - 1) << shift;
  const int64_t byte = index * bits / 8;
  data[byte] = static_cast<char>((load<uint8_t>(data, byte) & ~mask) | ((code << shift) & mask));
  if (shift + bits > 8)
    data[byte + 1] = static_cast<char>((load<uint8_t>(data, byte + 1) & ~(mask >> 8)) | ((code << shift) & mask) >> 8);
}

// The value of each code of a type that C++ lacks.
const std::vector<float>& values_of_codes(DType dtype) {
  static std::array<std::pair<std::once_flag, std::vector<float>>, 32> tables;
  auto& [once, table] = tables.at(std::to_underlying(dtype));
  std::call_once(once, [&] {
    const int count = 1 << bits_of(dtype);
    for (int code = 0; code < count; ++code) {
      const int integer = is_signed(dtype) && code >= count / 2 ? code - count : code;
      table.push_back(static_cast<float>(is_float(dtype) ? format_of(dtype).decode(code) : integer));
    }
  });
  return table;
}

template <class Wide>
void read_as(const Tensor& tensor, int64_t begin, std::span<Wide> out) {
  const char* data = tensor.data<char>();
  const bool native = with_native_type(tensor.dtype(), [&]<class T>(T) {
    for (int64_t i = 0; i < std::ssize(out); ++i) out[i] = cast<Wide>(load<T>(data, begin + i));
  });
  if (native) return;
  const auto& table = values_of_codes(tensor.dtype());
  const int bits = bits_of(tensor.dtype());
  for (int64_t i = 0; i < std::ssize(out); ++i) out[i] = cast<Wide>(table[load_code(data, begin + i, bits)]);
}

// FloatFormat::encode() for many values. Once rounded, a normal number has its code in its own top bits.
void encode_float16(std::span<const double> values, uint16_t* codes) {
  const FloatFormat format = format_of(DType::kFloat16);
  const double least = format.smallest_normal();
  std::array<double, 256> rounded;
  for (size_t at = 0; at < values.size(); at += rounded.size()) {
    const auto piece = values.subspan(at, std::min(rounded.size(), values.size() - at));
    format.round(piece, rounded.data());
    for (size_t i = 0; i < piece.size(); ++i) {
      const auto bits = std::bit_cast<uint64_t>(rounded[i]);
      const bool is_normal = std::abs(rounded[i]) >= least && std::isfinite(rounded[i]);
      codes[at + i] = is_normal ? (bits >> 48 & 0x8000) | (((bits >> 42) - ((1023 - 15) << 10)) & 0x7fff)
                                : format.encode(rounded[i]);
    }
  }
}

template <class Wide>
void write_as(Tensor& tensor, int64_t begin, std::span<const Wide> values) {
  const bool native = with_native_type(tensor.dtype(), [&]<class T>(T) {
    std::ranges::transform(values, tensor.mutable_data<T>() + begin, [](Wide value) { return cast<T>(value); });
  });
  if (native) return;
  if constexpr (std::is_same_v<Wide, double>) {
    if (tensor.dtype() == DType::kFloat16) return encode_float16(values, tensor.mutable_data<uint16_t>() + begin);
  }
  const int bits = bits_of(tensor.dtype());
  const auto format = is_float(tensor.dtype()) ? std::optional(format_of(tensor.dtype())) : std::nullopt;
  for (const Wide value : values) {
    store_code(tensor.mutable_data<char>(), begin++, bits,
               format ? format->encode(cast<double>(value)) : cast<uint16_t>(value));
  }
}

template <class Wide>
void convert_through(const Tensor& from, Tensor& to) {
  constexpr int64_t kPiece = 1024;
  parallel_for(from.size(), 32 * kPiece, [&](int64_t begin, int64_t end) {
    std::array<Wide, kPiece> buffer;
    for (; begin < end; begin += kPiece) {
      const auto piece = std::span(buffer).first(std::min(kPiece, end - begin));
      read(from, begin, piece);
      write(to, begin, piece);
    }
  });
}

template <class Wide>
Tensor filled_from(DType dtype, Dims dims, std::span<const Wide> values) {
  if (count_of(dims) != std::ssize(values)) {
    invalid_model("{}{} needs {} values, but has {}", dtype, to_text(dims), count_of(dims), values.size());
  }
  Tensor tensor = Tensor::uninitialized(dtype, std::move(dims));
  write(tensor, 0, values);
  return tensor;
}

}  // namespace

void read(const Tensor& tensor, int64_t begin, std::span<double> out) {
  if (tensor.dtype() == DType::kFloat32) {
    widen_float32(tensor.data<char>() + begin * sizeof(float), out);
  } else if (tensor.dtype() == DType::kFloat64) {
    std::copy_n(tensor.data<char>() + begin * sizeof(double), out.size_bytes(), reinterpret_cast<char*>(out.data()));
  } else {
    read_as(tensor, begin, out);
  }
}

void read(const Tensor& tensor, int64_t begin, std::span<int64_t> out) { read_as(tensor, begin, out); }
void write(Tensor& tensor, int64_t begin, std::span<const double> values) { write_as(tensor, begin, values); }
void write(Tensor& tensor, int64_t begin, std::span<const int64_t> values) { write_as(tensor, begin, values); }

double number_at(const Tensor& tensor, int64_t index) {
  double value = 0;
  read_as(tensor, index, std::span(&value, 1));
  return value;
}

int64_t integer_at(const Tensor& tensor, int64_t index) {
  int64_t value = 0;
  read_as(tensor, index, std::span(&value, 1));
  return value;
}

std::vector<double> numbers_of(const Tensor& tensor) {
  std::vector<double> values(tensor.size());
  read(tensor, 0, values);
  return values;
}

std::vector<int64_t> integers_of(const Tensor& tensor) {
  std::vector<int64_t> values(tensor.size());
  read(tensor, 0, values);
  return values;
}

Tensor tensor_of(DType dtype, Dims dims, std::span<const double> values) {
  return filled_from(dtype, std::move(dims), values);
}

Tensor tensor_of(DType dtype, Dims dims, std::span<const int64_t> values) {
  return filled_from(dtype, std::move(dims), values);
}

Tensor scalar_of(DType dtype, double value) { return tensor_of(dtype, {}, std::array{value}); }

Tensor convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor.is_aligned() ? tensor : tensor.clone();
  Tensor result = Tensor::uninitialized(dtype, tensor.dims());
  if (is_float(tensor.dtype()) || is_float(dtype)) {
    convert_through<double>(tensor, result);
  } else {
    convert_through<int64_t>(tensor, result);
  }
  return result;
}

DType unpacked(DType dtype) {
  if (bits_of(dtype) >= 8 || !is_numeric(dtype)) return dtype;
  if (is_float(dtype)) return DType::kFloat32;
  return is_signed(dtype) ? DType::kInt8 : DType::kUint8;
}

std::string element_text(const Tensor& tensor, int64_t index, int digits) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString) return text("\"{}\"", tensor.string_at(index));
  if (!is_numeric(dtype)) return text("a {}", dtype);
  if (is_float(dtype)) return text("{:.{}g}", number_at(tensor, index), digits);
  const int64_t value = integer_at(tensor, index);
  if (dtype == DType::kBool) return value != 0 ? "true" : "false";
  return dtype == DType::kUint64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
}

}  // namespace assay
