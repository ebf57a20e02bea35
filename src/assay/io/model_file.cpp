#include "assay/io/model_file.h"

#include <algorithm>
#include <array>

#include "assay/base/call_files.h"
#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/unicode.h"
#include "assay/io/decode.h"
#include "assay/io/encode.h"
#include "assay/io/model_text.h"
#include "assay/io/outputs.h"
#include "assay/io/sniff.h"
#include "assay/ir/order.h"

namespace assay::io {
namespace {

constexpr size_t kLargestMessage = INT32_MAX;
// Smaller tensors stay in the message, where engines can read shapes and axes from them.
constexpr size_t kSmallestExternal = 1024;
constexpr size_t kPage = 4096;

// Writers put the IR version first: field 1, a number.
bool starts_as_binary(const Bytes& content) { return content.view().starts_with('\x08'); }

bool is_text(const Bytes& content, const Path& path) { return has_text_ending(path) && !starts_as_binary(content); }

Model read_binary(const Bytes& content, const Path& path, Absences* absences) {
  const bool starts_as_onnx = starts_as_binary(content);
  if (!starts_as_onnx) reject_other_formats(content.view(), "an ONNX model");
  ExternalFiles files(path, absences);
  try {
    Model model = decode_model(content, files);
    if (content.file() != nullptr && content.size() <= kLargestMessage) model.file = std::filesystem::absolute(path);
    return model;
  } catch (const Error& error) {
    if (starts_as_onnx && !error.help().empty()) throw;
    if (starts_as_onnx && error.cause() != Cause::kBadInput) throw;
    throw Error(Cause::kBadInput,
                starts_as_onnx ? text("this is not a whole ONNX model: {}", error.what()) : "this is not an ONNX model",
                "give a binary ONNX file, or ONNX text in a file that ends in .onnxtxt");
  }
}

void require_fits(const Rope& message) {
  if (message.size() > kLargestMessage) unsupported("the model passes protobuf's 2 GB even without its weights");
}

std::vector<Path> save_with_data_file(const Model& model, const Path& path, const Path& data_file) {
  AtomicFile file(path);
  AtomicFile data(data_file);
  const auto place = [&](const StoredTensor& stored, bool) -> std::optional<ExternalPlace> {
    const Tensor& tensor = stored.tensor;
    if (tensor.bytes().size() < kSmallestExternal) return std::nullopt;
    const size_t offset = (data.size() + kPage - 1) / kPage * kPage;  // so that engines can map it
    data.write_at(offset, tensor.bytes().view());
    return ExternalPlace{.location = data_file.filename(), .offset = offset, .length = tensor.bytes().size()};
  };
  const Rope message = encode_model(model, {.place = place});
  require_fits(message);
  message.write_to(file);
  const bool has_data = data.size() > 0;
  AtomicFile::commit_together(std::span<AtomicFile* const>(std::array{&file, &data}).first(has_data ? 2 : 1));
  return has_data ? std::vector{path, data_file} : std::vector{path};
}

}  // namespace

bool has_text_ending(const Path& path) {
  const std::string ending = ending_of(path);
  return ending == ".onnxtxt" || ending == ".onnxtext" || ending == ".txt";
}

Model load_in_order(const Path& path, std::vector<Finding>* findings) {
  Model model = load_model(path);
  const std::vector<Finding> found = within(path.string(), [&] { return put_in_order(model); });
  if (findings != nullptr) findings->append_range(found);
  return model;
}

bool has_external_data(const Model& model) {
  return std::ranges::any_of(model.graph->weights, [&](const Value* weight) {
    const Path* file = weight->weight.tensor.bytes().file();
    std::error_code ignored;
    return file != nullptr && !std::filesystem::equivalent(*file, model.file, ignored);
  });
}

std::vector<Path> data_files_of(const Path& path) {
  load_model(path);  // for its errors
  const Bytes content = Bytes::map(path);
  if (is_text(content, path)) return {};
  ExternalFiles files(path);
  decode_model(content, files);
  std::vector<Path> paths;
  for (const std::string& location : files.locations()) paths.push_back(path.parent_path() / location);
  return paths;
}

Model load_model(const Path& path, Absences* absences) {
  const Bytes content = Bytes::map(path);
  Model model = within(path.string(), [&] {
    if (!is_text(content, path)) return read_binary(content, path, absences);
    reject_other_formats(content.view(), "an ONNX model");
    return parse_model(decode_text(content.view()), path);
  });
  model.origin = std::filesystem::absolute(path);
  return model;
}

std::vector<Path> save_model(const Model& model, const Path& path, bool external_data) {
  if (has_text_ending(path)) {
    write_file(path, print_model(model));
    return {path};
  }
  if (!external_data) {
    if (const Rope whole = encode_model(model); whole.size() <= kLargestMessage) {
      AtomicFile file(path);
      whole.write_to(file);
      file.commit();
      return {path};
    }
  }
  const Path data_file = data_file_for(path);
  if (!claim_on(data_file)) claim_side_file(data_file, path);
  return save_with_data_file(model, path, data_file);
}

void save_in_place(const Model& model, const Path& path) {
  if (has_text_ending(path) && Bytes::map(path).view().contains('#')) {
    throw Error(Cause::kBadInput, text("writing {} anew would lose its comments", path.string()),
                "give -o a path for the repaired model");
  }
  // Once a link is replaced, the data files must lie under the link's own folder.
  namespace fs = std::filesystem;
  const Path folder = fs::canonical("." / path.parent_path());
  std::map<Path, std::string> locations;  // by the real path of each file
  bool are_in_reach = true;
  for (const Path& file : data_files_of(path)) {
    const Path real = fs::weakly_canonical(fs::absolute(file));
    are_in_reach &= is_there(real) && *real.lexically_relative(folder).begin() != "..";
    locations[real] = fs::absolute(file).lexically_relative(fs::absolute(path).parent_path());
  }
  note_output(path, {.flag = "-o", .is_update = true, .replaces_link = true});
  if (locations.empty()) {
    save_model(model, path, false);
    return;
  }
  if (!are_in_reach) {
    Path copy = data_file_for(path);
    for (int number = 2; fs::exists(fs::symlink_status(copy)); ++number)
      copy = text("{}.{}.data", path.string(), number);
    note_output(copy, {.flag = "-o", .permissions_from = locations.begin()->first});
    save_with_data_file(model, path, copy);
    return;
  }
  const auto place = [&](const StoredTensor& stored, bool) -> std::optional<ExternalPlace> {
    const Bytes& bytes = stored.tensor.bytes();
    const auto location = bytes.file() != nullptr ? locations.find(*bytes.file()) : locations.end();
    if (location == locations.end()) return std::nullopt;
    return ExternalPlace{.location = location->second, .offset = bytes.file_offset(), .length = bytes.size()};
  };
  const Rope message = encode_model(model, {.place = place});
  require_fits(message);
  AtomicFile file(path);
  message.write_to(file);
  file.commit();
}

PackedModel pack_model(const Model& model, bool refers_to_files) {
  constexpr size_t kLargestListOfSizes = 1 << 20;
  PackedModel packed;
  const auto place = [&](const StoredTensor& stored, bool is_main) -> std::optional<ExternalPlace> {
    const Bytes& bytes = stored.tensor.bytes();
    if (!refers_to_files || !is_main || bytes.file() == nullptr || bytes.size() < kSmallestExternal)
      return std::nullopt;
    // Shape inference reads sizes and indices, and cannot read external data.
    const DType dtype = stored.tensor.dtype();
    if (is_integer(dtype) && bits_of(dtype) >= 32 && bytes.size() <= kLargestListOfSizes) return std::nullopt;
    const Path name = bytes.file()->filename();
    const auto namesake = std::ranges::find(packed.files, name, &Path::filename);
    if (namesake == packed.files.end()) {
      packed.files.push_back(*bytes.file());
    } else if (*namesake != *bytes.file()) {
      return std::nullopt;
    }
    return ExternalPlace{.location = name.string(), .offset = bytes.file_offset(), .length = bytes.size()};
  };
  const Rope message = encode_model(model, {.place = place});
  if (!refers_to_files && message.size() > kLargestMessage)
    unsupported("this engine is sent a model with its weights inside, and those pass protobuf's 2 GB");
  require_fits(message);
  packed.message = message.flatten();
  return packed;
}

}  // namespace assay::io
