#include "assay/io/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>

#include "assay/base/error.h"
#include "assay/base/unicode.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"

namespace assay::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct NpyCode {
  std::string_view text;
  DType dtype;
};

constexpr auto kCodes = std::to_array<NpyCode>({
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUint8},
    {"u2", DType::kUint16},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
    {"b1", DType::kBool},
    {"c8", DType::kComplex64},
    {"c16", DType::kComplex128},
});

[[noreturn]] void npy_is_cut_off() {
  throw Error(Cause::kBadInput, "the array is cut off", "save or copy the file again");
}

// The header is a Python dictionary. This is the text between `open` and `close`, after a key.
std::string_view entry(std::string_view header, std::string_view key, char open, std::string_view close) {
  const size_t at = header.find(text("'{}'", key));
  const size_t first = at == std::string_view::npos ? at : header.find(open, at + key.size() + 2);
  const size_t last = first == std::string_view::npos ? first : header.find_first_of(close, first + 1);
  if (last == std::string_view::npos) bad_input("the array's header has no valid \"{}\"", key);
  return trim(header.substr(first + 1, last - first - 1));
}

Dims parse_dims(std::string_view tuple) {
  Dims dims;
  for (std::string& part : split(tuple, ',')) {
    std::erase(part, 'L');  // Python 2
    if (trim(part).empty()) continue;
    const auto dim = parse_integer(part);
    if (!dim || *dim < 0) bad_input("the array's header has the shape ({})", tuple);
    dims.push_back(*dim);
  }
  return dims;
}

Bytes swap_bytes(const Bytes& bytes, size_t width) {
  std::string swapped(bytes.view());
  for (auto word : swapped | std::views::chunk(width)) std::ranges::reverse(word);
  return Bytes(std::move(swapped));
}

Bytes take(const Bytes& data, int64_t count, size_t width) {
  if (width > 0 && std::cmp_less(data.size() / width, count)) npy_is_cut_off();
  return data.part(data.view().substr(0, count * width));
}

// 'S' holds bytes and 'U' holds UTF-32, both padded with zeros.
Tensor decode_strings(std::string_view code, bool big_endian, const Dims& dims, const Bytes& data) {
  const size_t unit = code[0] == 'U' ? 4 : 1;
  const auto length = parse_integer(code.substr(1));
  if (!length || *length < 1 || *length > INT32_MAX) bad_input("the array has the string type \"{}\"", code);
  Bytes padded = take(data, count_of(dims), *length * unit);
  if (big_endian) padded = swap_bytes(padded, unit);

  std::vector<std::string> strings;
  for (size_t at = 0; at < padded.size(); at += *length * unit) {
    std::string string(padded.view().substr(at, *length * unit));
    if (unit == 4) {
      std::u32string wide(*length, 0);
      std::memcpy(wide.data(), string.data(), string.size());
      string = to_utf8(wide);
    }
    strings.push_back(string.substr(0, string.find_last_not_of('\0') + 1));
  }
  return Tensor::of_strings(dims, std::vector<std::string_view>(strings.begin(), strings.end()));
}

Tensor decode_elements(std::string_view descriptor, const Dims& dims, const Bytes& data) {
  const bool big_endian = descriptor.starts_with('>');
  const std::string_view code = descriptor.substr(std::min<size_t>(1, descriptor.size()));
  if (code.starts_with('U') || code.starts_with('S')) return decode_strings(code, big_endian, dims, data);
  if (code.starts_with('O')) {
    throw Error(Cause::kBadInput, "the array holds pickled Python objects, which assay never loads",
                "save plain arrays, by name: np.savez(path, **arrays)");
  }
  const auto* known = std::ranges::find(kCodes, code, &NpyCode::text);
  if (known == kCodes.end()) {
    throw Error(Cause::kBadInput, text("the array's type \"{}\" is not a plain number", descriptor),
                "save it as float32 or an integer type");
  }
  const size_t width = byte_size(known->dtype, 1);
  const Bytes bytes = take(data, count_of(dims), width);
  return {known->dtype, dims, big_endian ? swap_bytes(bytes, code[0] == 'c' ? width / 2 : width) : bytes};
}

std::pair<std::string, Bytes> encode_strings(const Tensor& tensor) {
  std::vector<std::u32string> strings;
  size_t length = 1;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    length = std::max(length, strings.emplace_back(from_utf8(tensor.string_at(i))).size());
  }
  std::string bytes(strings.size() * length * 4, '\0');
  for (size_t i = 0; i < strings.size(); ++i) {
    std::memcpy(&bytes[i * length * 4], strings[i].data(), strings[i].size() * 4);
  }
  return {text("U{}", length), Bytes(std::move(bytes))};
}

std::pair<std::string, Bytes> encode_elements(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return encode_strings(tensor);
  const auto* known = std::ranges::find(kCodes, tensor.dtype(), &NpyCode::dtype);
  if (known != kCodes.end()) return {std::string(known->text), tensor.bytes()};
  return encode_elements(convert(tensor, is_float(tensor.dtype()) ? DType::kFloat32 : unpacked(tensor.dtype())));
}

}  // namespace

Tensor decode_npy(const Bytes& content) {
  std::string_view rest = content.view();
  if (!rest.starts_with(kMagic)) bad_input("this is not a NumPy array");
  if (rest.size() < 12) npy_is_cut_off();
  const size_t length_width = rest[6] == 1 ? 2 : 4;
  uint32_t header_length = 0;
  std::memcpy(&header_length, &rest[8], length_width);
  rest.remove_prefix(8 + length_width);
  if (rest.size() < header_length) npy_is_cut_off();
  const std::string_view header = rest.substr(0, header_length);
  const Bytes data = content.part(rest.substr(header_length));

  Dims dims = parse_dims(entry(header, "shape", '(', ")"));
  const std::string_view descriptor = entry(header, "descr", '\'', "'");
  if (entry(header, "fortran_order", ':', ",}") != "True") return decode_elements(descriptor, dims, data);

  std::ranges::reverse(dims);
  const Dims reversal = std::views::iota(int64_t{0}, std::ssize(dims)) | std::views::reverse | std::ranges::to<Dims>();
  return transpose(decode_elements(descriptor, dims, data), reversal);
}

Rope encode_npy(const Tensor& tensor) {
  const auto [code, data] = encode_elements(tensor);
  std::string shape;
  for (const int64_t dim : tensor.dims()) shape += text("{}, ", dim);
  std::string header = text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", code, shape);
  // The data starts at a multiple of 64, after 10 bytes of preamble and a newline.
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  const std::array<char, 4> version_and_length{1, 0, static_cast<char>(header.size() & 0xff),
                                               static_cast<char>(header.size() >> 8)};
  Rope rope(Bytes(std::string(kMagic).append_range(version_and_length) + header));
  rope.append(data);
  return rope;
}

}  // namespace assay::io
