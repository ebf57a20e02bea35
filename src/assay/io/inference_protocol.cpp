#include "assay/io/inference_protocol.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/error.h"
#include "assay/base/unicode.h"
#include "assay/io/json.h"
#include "assay/tensor/elements.h"

namespace assay::io {
namespace {

constexpr int64_t kMostJsonValues = 1 << 22;  // Each takes 16 bytes, for two of text.
constexpr size_t kMostJsonBytes = 256 << 20;  // of the text that is written

constexpr auto kNonFinites = std::to_array<std::pair<std::string_view, double>>(
    {{"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}});

constexpr auto kTypes = std::to_array<std::pair<DType, std::string_view>>({{DType::kFloat32, "FP32"},
                                                                           {DType::kFloat16, "FP16"},
                                                                           {DType::kFloat64, "FP64"},
                                                                           {DType::kBfloat16, "BF16"},
                                                                           {DType::kInt8, "INT8"},
                                                                           {DType::kInt16, "INT16"},
                                                                           {DType::kInt32, "INT32"},
                                                                           {DType::kInt64, "INT64"},
                                                                           {DType::kUint8, "UINT8"},
                                                                           {DType::kUint16, "UINT16"},
                                                                           {DType::kUint32, "UINT32"},
                                                                           {DType::kUint64, "UINT64"},
                                                                           {DType::kBool, "BOOL"},
                                                                           {DType::kString, "BYTES"}});

// Triton and Python write NaN and Infinity as bare words, which JSON lacks. This puts them in quotes, as Protobuf's
// JSON has them.
std::string with_quoted_non_finites(std::string_view source) {
  std::string quoted;
  bool is_in_string = false;
  while (!source.empty()) {
    const auto* word =
        std::ranges::find_if(kNonFinites, [&](const auto& each) { return source.starts_with(each.first); });
    const bool is_bare_word = !is_in_string && word != kNonFinites.end();
    const std::string_view piece = is_bare_word ? word->first : source.substr(0, source[0] == '\\' ? 2 : 1);
    if (piece == "\"") is_in_string = !is_in_string;
    quoted += is_bare_word ? text("\"{}\"", piece) : piece;
    source.remove_prefix(piece.size());
  }
  return quoted;
}

// None if the value is no number. JavaScript writes null for NaN.
std::optional<double> float_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (value.is_null()) return NAN;
  for (const auto& [word, number] : kNonFinites) {
    if (value.is_string() && value.get_ref<const std::string&>() == word) return number;
  }
  return std::nullopt;
}

// Null if it is missing, or null.
const Json* member(const Json& holder, std::string_view key) {
  const auto found = holder.find(key);
  return found != holder.end() && !found->is_null() ? &*found : nullptr;
}

const Json* parameter(const Json& holder, std::string_view key) {
  const Json* all = member(holder, "parameters");
  return all != nullptr ? member(*all, key) : nullptr;
}

std::string string_in(const Json& holder, std::string_view key) {
  const Json* found = member(holder, key);
  if (found == nullptr || !found->is_string()) bad_input("\"{}\" must be a string", key);
  return found->get<std::string>();
}

const Json& list_in(const Json& holder, std::string_view key) {
  const Json* found = member(holder, key);
  if (found == nullptr || !found->is_array()) bad_input("\"{}\" must be a list", key);
  return *found;
}

int64_t size_in(const Json& value) {
  if (!value.is_number_integer() || value.get<int64_t>() < 0) bad_input("a size must be a whole number from 0");
  return value.get<int64_t>();
}

void flatten(const Json& list, std::vector<const Json*>& leaves) {
  for (const Json& each : list) {
    if (each.is_array()) flatten(each, leaves);
    if (!each.is_array()) leaves.push_back(&each);
  }
}

Tensor from_json(DType dtype, const Dims& dims, int64_t count, const Json& data) {
  std::vector<const Json*> leaves;
  flatten(data, leaves);
  if (std::ssize(leaves) != count)
    bad_input("its shape holds {}, and its data {}", counted(count, "value"), leaves.size());
  std::vector<std::string_view> strings;
  std::vector<double> numbers;
  std::vector<int64_t> integers;
  for (const auto [index, value] : std::views::enumerate(leaves)) {
    const double number = value->is_number() ? value->get<double>() : NAN;
    // Unsigned values from 2^63 on fit only UINT64, whatever their nearest double says.
    const bool is_huge = value->is_number_unsigned() && value->get<int64_t>() < 0;
    const bool is_whole = value->is_number_integer() || (std::abs(number) < 0x1p53 && number == std::trunc(number));
    if (dtype == DType::kString && value->is_string()) {
      strings.emplace_back(value->get_ref<const std::string&>());
    } else if (const std::optional<double> real = is_float(dtype) ? float_in(*value) : std::nullopt) {
      numbers.push_back(*real);
    } else if (dtype == DType::kBool && (value->is_boolean() || number == 0 || number == 1)) {
      integers.push_back(*value == true || number == 1 ? 1 : 0);
    } else if (is_integer(dtype) && is_whole &&
               (is_huge ? dtype == DType::kUint64 : number >= lowest_of(dtype) && number <= highest_of(dtype))) {
      integers.push_back(value->get<int64_t>());
    } else {
      bad_input("its value number {} is no {}", index, protocol_name_of(dtype));
    }
  }
  if (dtype == DType::kString) return Tensor::of_strings(dims, strings);
  return is_float(dtype) ? tensor_of(dtype, dims, numbers) : tensor_of(dtype, dims, integers);
}

// Each string follows its length, in four bytes.
Tensor from_bytes(DType dtype, const Dims& dims, int64_t count, const Bytes& bytes) {
  if (dtype != DType::kString) {
    if (bytes.size() != byte_size(dtype, count))
      bad_input("its shape takes {} bytes, and it has {}", byte_size(dtype, count), bytes.size());
    if (dtype == DType::kBool && std::ranges::any_of(bytes.view(), [](char byte) { return (byte & ~1) != 0; }))
      bad_input("a BOOL is 0 or 1");
    return {dtype, dims, bytes};
  }
  if (count > kMostJsonValues) bad_input("it has over {} strings", kMostJsonValues);
  std::vector<std::string_view> strings;
  for (std::string_view rest = bytes.view(); !rest.empty() && std::ssize(strings) <= count;) {
    uint32_t size = 0;
    if (rest.size() >= sizeof(size)) std::memcpy(&size, rest.data(), sizeof(size));
    if (rest.size() < sizeof(size) + size) bad_input("its last string is cut off");
    strings.push_back(rest.substr(sizeof(size), size));
    rest.remove_prefix(sizeof(size) + size);
  }
  if (std::ssize(strings) != count) bad_input("its bytes are not the {} of its shape", counted(count, "string"));
  return Tensor::of_strings(dims, strings);
}

Tensor read_tensor(const Json& entry, const Bytes& body, std::string_view& rest) {
  const std::string datatype = string_in(entry, "datatype");
  const auto* type = std::ranges::find(kTypes, datatype, [](const auto& each) { return each.second; });
  if (type == kTypes.end()) bad_input("\"{}\" is no datatype, such as FP32, INT64, BOOL or BYTES", datatype);
  Dims dims;
  double room = 1;
  for (const Json& size : list_in(entry, "shape")) {
    room *= std::max(1.0, static_cast<double>(dims.emplace_back(size_in(size))));
    if (room > 0x1p40 || dims.size() > 64) bad_input("its shape is too large");
  }
  const int64_t count = count_of(dims, 0, std::ssize(dims));
  if (parameter(entry, "shared_memory_region") != nullptr) bad_input("shared memory is not supported");
  const Json* binary = parameter(entry, "binary_data_size");
  if (binary == nullptr) return from_json(type->first, dims, count, list_in(entry, "data"));
  const auto size = static_cast<size_t>(size_in(*binary));
  if (size > rest.size()) bad_input("it has {} bytes, and only {} follow the JSON", size, rest.size());
  return from_bytes(type->first, dims, count, body.part(std::exchange(rest, rest.substr(size)).substr(0, size)));
}

void append_element(std::string& out, const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::kString) {
    const std::string& string = tensor.string_at(index);
    if (!is_utf8(string)) bad_input("a string is not UTF-8, so it must travel as binary data");
    out += json_string(string);
  } else if (tensor.dtype() == DType::kBool) {
    out += integer_at(tensor, index) != 0 ? "true" : "false";
  } else if (is_integer(tensor.dtype())) {
    out += element_text(tensor, index);
  } else if (const double number = number_at(tensor, index); std::isnan(number)) {
    out += "NaN";
  } else if (std::isinf(number)) {
    out += number > 0 ? "Infinity" : "-Infinity";
  } else {
    // Print the exact value as a double, so that no reader rounds it twice.
    std::array<char, 32> digits{};
    const std::string_view shortest(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
    out += shortest;
    if (shortest.find_first_of(".e") == std::string::npos) out += ".0";
  }
}

void append_bytes(std::string& out, const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) out += tensor.bytes().view();
  for (int64_t i = 0; tensor.dtype() == DType::kString && i < tensor.size(); ++i) {
    out.append_range(std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(tensor.string_at(i).size())));
    out += tensor.string_at(i);
  }
}

}  // namespace

std::string_view protocol_name_of(DType dtype) {
  const auto* type = std::ranges::find(kTypes, dtype, [](const auto& each) { return each.first; });
  return type != kTypes.end() ? type->second : "";
}

std::string json_string(std::string_view untrusted) { return dump_json(untrusted); }

Inference read_inference(const Bytes& body, std::string_view json_size, const char* role) {
  const uint64_t size = json_size.empty() ? body.size() : parse_unsigned(json_size).value_or(UINT64_MAX);
  if (size > body.size()) bad_input("Inference-Header-Content-Length must be a number, and at most the body's size");
  const std::string_view head = body.view().substr(0, size);
  std::string_view rest = body.view().substr(size);
  if (std::ranges::count_if(head, [](char c) { return c == ',' || c == '[' || c == '{'; }) > kMostJsonValues)
    bad_input("the JSON holds over {} values; send them as binary data", kMostJsonValues);
  const bool has_non_finites = head.contains("NaN") || head.contains("Infinity");
  const Json whole = within(
      "the body", [&] { return has_non_finites ? parse_json(with_quoted_non_finites(head)) : parse_json(head); });

  Inference inference{.id = member(whole, "id") != nullptr ? string_in(whole, "id") : ""};
  for (const Json& entry : list_in(whole, role)) {
    const std::string name = string_in(entry, "name");
    inference.tensors.emplace_back(name, within(text("\"{}\"", name), [&] { return read_tensor(entry, body, rest); }));
  }
  if (!rest.empty()) bad_input("{} follow the last tensor", counted(std::ssize(rest), "byte"));
  const Json* all_binary = parameter(whole, "binary_data_output");
  inference.wants_binary = all_binary != nullptr && *all_binary == true;
  if (role == std::string_view("outputs") || member(whole, "outputs") == nullptr) return inference;
  for (const Json& entry : list_in(whole, "outputs")) {
    Inference::Wanted& wanted = inference.wanted.emplace_back(string_in(entry, "name"));
    if (const Json* binary = parameter(entry, "binary_data")) wanted.is_binary = *binary == true;
    for (const char* extension : {"classification", "shared_memory_region"}) {
      if (const Json* asked = parameter(entry, extension); asked != nullptr && *asked != 0)
        bad_input("the parameter \"{}\" is not supported", extension);
    }
  }
  return inference;
}

Packet write_inference(std::string_view members, const char* role, const TensorSet& tensors,
                       const std::vector<bool>& are_binary) {
  Packet packet{text("{{{}\"{}\":[", members, role)};
  std::string& out = packet.body;
  std::string bytes;
  const auto close_list = [&] {
    if (out.ends_with(',')) out.pop_back();
    out += ']';
  };
  for (const auto& [each, is_binary] : std::views::zip(tensors, are_binary)) {
    const auto& [name, tensor] = each;
    if (protocol_name_of(tensor.dtype()).empty())
      unsupported("the protocol has no type for \"{}\", {}", name, tensor.type_text());
    out += text(R"({{"name":{},"datatype":"{}","shape":[)", json_string(name), protocol_name_of(tensor.dtype()));
    for (const int64_t size : tensor.dims()) out += std::to_string(size) + ',';
    close_list();
    if (is_binary) {
      const size_t before = bytes.size();
      append_bytes(bytes, tensor);
      out += text(R"(,"parameters":{{"binary_data_size":{}}})", bytes.size() - before);
    } else {
      out += R"(,"data":[)";
      for (int64_t i = 0; i < tensor.size(); ++i, out += ',') {
        append_element(out, tensor, i);
        if (out.size() > kMostJsonBytes)
          bad_input("as JSON the {} take over {} MiB, so they must travel as binary data", role, kMostJsonBytes >> 20);
      }
      close_list();
    }
    out += "},";
  }
  close_list();
  out += '}';
  if (std::ranges::contains(are_binary, true)) packet.json_size = out.size();
  out += bytes;
  return packet;
}

}  // namespace assay::io
