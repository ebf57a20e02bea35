#include "assay/io/tensor_file.h"

#include <algorithm>
#include <array>

#include "assay/base/error.h"
#include "assay/io/json_tensors.h"
#include "assay/io/npy.h"
#include "assay/io/npz.h"
#include "assay/io/sniff.h"
#include "assay/io/tensor_proto.h"

namespace assay::io {
namespace {

std::vector<TensorSet> decode_tensors(const Bytes& content, const Path& path, bool takes_results) {
  const std::string ending = ending_of(path);
  if (content.view().starts_with("\x93NUMPY")) return {{{.name = "", .tensor = decode_npy(content)}}};
  if (content.view().starts_with("PK\x03\x04") || content.view().starts_with("PK\x05\x06")) {
    return {decode_npz(content)};
  }
  if (ending == ".safetensors" && content.size() > 8 && content.view()[8] == '{') return {decode_safetensors(content)};
  reject_other_formats(content.view(), "a tensor file");
  if (ending == ".json") return decode_polygraphy(content, takes_results);
  if (ending == ".pb") {
    ExternalFiles files(path);
    const auto [name, stored] = decode_tensor(content, files);
    return {{{.name = name, .tensor = stored.tensor}}};
  }
  throw Error(Cause::kBadInput, "this is not a tensor file",
              "give an .npz, .npy, .pb or .safetensors file, or Polygraphy's JSON");
}

std::vector<TensorSet> load(const Path& path, bool takes_results) {
  const Bytes content = Bytes::map(path);
  return within(path.string(), [&] { return decode_tensors(content, path, takes_results); });
}

}  // namespace

bool is_tensor_file(const Path& path) {
  return std::ranges::contains(std::array{".npz", ".npy", ".pb", ".safetensors", ".json"}, ending_of(path));
}

std::vector<TensorSet> load_tensors(const Path& path) { return load(path, false); }
std::vector<TensorSet> load_results(const Path& path) { return load(path, true); }

void require_savable(const Path& path, size_t count) {
  const std::string ending = ending_of(path);
  if (ending == ".npz" || ending == ".safetensors") return;
  if (ending != ".npy" && ending != ".pb") {
    throw Error(Cause::kBadInput, text("cannot tell the format of {} from its ending", path.string()),
                "end it in .npz or .safetensors, or for one tensor in .npy or .pb");
  }
  if (count != 1) {
    throw Error(Cause::kBadInput, text("a {} file holds one tensor, and there are {}", ending, count), "use .npz");
  }
}

void save_tensors(std::span<const NamedTensor> values, const Path& path) {
  TensorSet tensors;
  for (const auto& [name, value] : values) {
    if (value.is_array()) tensors.push_back({name, value});
    for (size_t i = 0; i < value.items().size(); ++i) tensors.push_back({text("{}[{}]", name, i), value.items()[i]});
  }
  require_savable(path, tensors.size());
  const std::string ending = ending_of(path);
  AtomicFile file(path);
  if (ending == ".npz") {
    write_npz(tensors, file);
  } else if (ending == ".safetensors") {
    encode_safetensors(tensors).write_to(file);
  } else if (ending == ".npy") {
    encode_npy(tensors[0].tensor).write_to(file);
  } else {
    encode_tensor(tensors[0].name, {.tensor = tensors[0].tensor}).write_to(file);
  }
  file.commit();
}

}  // namespace assay::io
