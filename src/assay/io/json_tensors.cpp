#include "assay/io/json_tensors.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "assay/base/error.h"
#include "assay/base/unicode.h"
#include "assay/io/json.h"
#include "assay/io/npy.h"
#include "assay/tensor/elements.h"

namespace assay::io {
namespace {

constexpr size_t kLengthWidth = 8;

struct Code {
  std::string_view text;
  DType dtype;
};

constexpr auto kSafetensorsCodes = std::to_array<Code>({
    {"F64", DType::kFloat64},
    {"F32", DType::kFloat32},
    {"F16", DType::kFloat16},
    {"BF16", DType::kBfloat16},
    {"I64", DType::kInt64},
    {"I32", DType::kInt32},
    {"I16", DType::kInt16},
    {"I8", DType::kInt8},
    {"U64", DType::kUint64},
    {"U32", DType::kUint32},
    {"U16", DType::kUint16},
    {"U8", DType::kUint8},
    {"BOOL", DType::kBool},
    {"C64", DType::kComplex64},
    {"F8_E4M3", DType::kFloat8E4M3FN},
    {"F8_E4M3FNUZ", DType::kFloat8E4M3FNUZ},
    {"F8_E5M2", DType::kFloat8E5M2},
    {"F8_E5M2FNUZ", DType::kFloat8E5M2FNUZ},
    {"F8_E8M0", DType::kFloat8E8M0},
});

// Parses `source` and hands it to `read`, with every complaint of the JSON library as a bad input.
template <class Read>
auto read_json(std::string_view source, std::string_view format, const Read& read) {
  try {
    return read(parse_json(source));
  } catch (const Json::exception& error) {
    const std::string_view complaint = error.what();
    bad_input("this is not valid {}: {}", format, complaint.substr(complaint.find(' ') + 1, 200));
  }
}

Tensor decode_polygraphy_tensor(const Json& entry) {
  if (!entry.is_object() || !entry.contains("array")) {
    throw Error(Cause::kBadInput, "this is not a NumPy array as Polygraphy saves it",
                "give a file from `polygraphy run --save-inputs`, or an .npz from np.savez");
  }
  std::string npy;
  if (!absl::Base64Unescape(entry.at("array").get_ref<const std::string&>(), &npy)) bad_input("its base64 is damaged");
  return decode_npy(Bytes(std::move(npy)));
}

}  // namespace

std::vector<NamedTensor> decode_safetensors(const Bytes& content) {
  uint64_t length = UINT64_MAX;
  if (content.size() >= kLengthWidth) std::memcpy(&length, content.view().data(), kLengthWidth);
  if (length > content.size() || length + kLengthWidth > content.size()) bad_input("its header is cut off");
  const std::string_view data = content.view().substr(kLengthWidth + length);

  return read_json(content.view().substr(kLengthWidth, length), "safetensors", [&](const Json& header) {
    std::vector<NamedTensor> tensors;
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      const auto code = entry.at("dtype").get<std::string>();
      const auto* known = std::ranges::find(kSafetensorsCodes, code, &Code::text);
      if (known == kSafetensorsCodes.end()) bad_input("\"{}\" has the unknown type {}", name, code);
      const auto [begin, end] = entry.at("data_offsets").get<std::array<size_t, 2>>();
      if (begin > end || end > data.size()) bad_input("the data of \"{}\" is cut off", name);
      const Bytes bytes = content.part(data.substr(begin, end - begin));
      tensors.push_back({name, Tensor(known->dtype, entry.at("shape").get<Dims>(), bytes)});
    }
    return tensors;
  });
}

Rope encode_safetensors(std::span<const NamedTensor> tensors) {
  Json header = Json::object();
  std::set<std::string_view> names;
  Rope data;
  for (const auto& [name, original] : tensors) {
    // A graph may list an output twice, and the format allows no bytes that its header does not name.
    if (!names.insert(name).second) continue;
    const bool fits = std::ranges::contains(kSafetensorsCodes, original.dtype(), &Code::dtype);
    if (!fits && !is_numeric(original.dtype())) bad_input("safetensors cannot hold {}; use .npz", original.dtype());
    const DType wider = is_float(original.dtype()) ? DType::kFloat32 : unpacked(original.dtype());
    const Tensor tensor = fits ? original : convert(original, wider);
    Json entry{{"dtype", std::ranges::find(kSafetensorsCodes, tensor.dtype(), &Code::dtype)->text},
               {"shape", tensor.dims()},
               {"data_offsets", {data.size(), data.size() + tensor.bytes().size()}}};
    header.get_ref<Json::object_t&>().emplace_back(name, std::move(entry));  // [] would search all the names
    data.append(tensor.bytes());
  }
  std::string head = dump_json(header);
  head.append(-head.size() % kLengthWidth, ' ');
  const auto length = std::bit_cast<std::array<char, kLengthWidth>>(uint64_t{head.size()});
  Rope whole(Bytes(std::string(length.begin(), length.end()) + head));
  whole.append(data);
  return whole;
}

std::vector<std::vector<NamedTensor>> decode_polygraphy(const Bytes& content, bool takes_results) {
  return read_json(decode_text(content.view()), "JSON", [&](const Json& document) {
    std::vector<std::vector<NamedTensor>> samples;
    if (document.is_object() && document.contains("lst")) {
      if (!takes_results) {
        throw Error(Cause::kBadInput, "this file holds Polygraphy's results, not inputs",
                    "give the file from `polygraphy run --save-inputs`");
      }
      if (document.at("lst").size() != 1)
        bad_input("it holds the results of {} runners; save each to a file of its own", document.at("lst").size());
      for (const Json& iteration : document.at("lst").at(0).at(1)) {
        auto& tensors = samples.emplace_back();
        for (const auto& [name, entry] : iteration.at("outputs").items()) {
          tensors.push_back(
              {name, within(text("\"{}\"", name), [&] { return decode_polygraphy_tensor(entry.at("values")); })});
        }
      }
      return samples;
    }
    for (const Json& sample : document.is_array() ? document : Json::array({document})) {
      auto& tensors = samples.emplace_back();
      for (const auto& [name, entry] : sample.items()) {
        tensors.push_back({name, within(text("\"{}\"", name), [&] { return decode_polygraphy_tensor(entry); })});
      }
    }
    return samples;
  });
}

}  // namespace assay::io
