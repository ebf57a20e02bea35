#include "assay/io/outputs.h"

#include <algorithm>
#include <array>
#include <set>

#include "assay/base/call_files.h"
#include "assay/base/error.h"
#include "assay/base/unicode.h"
#include "assay/base/written.h"
#include "assay/io/decode.h"
#include "assay/io/model_file.h"

namespace assay::io {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeadBytes = 1 << 16;

// Empty unless it is a regular file that can be read.
Bytes content_of(const Path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || fs::file_size(path, ignored) == 0) return {};
  try {
    return Bytes::map(path);
  } catch (const Error&) {
    return {};
  }
}

bool is_ir(const Path& path, const Bytes& content) {
  return ending_of(path) == ".xml" && content.view().substr(0, 512).contains("<net ");
}

bool is_model(const Path& path) {
  constexpr std::array kEndings{".onnx", ".onnxtxt", ".onnxtext", ".ort",  ".plan", ".engine", ".trt",
                                ".blob", ".mlir",    ".tflite",   ".gguf", ".pt",   ".pth"};
  const Peek peek;
  const Bytes content = content_of(path);
  if (content.size() == 0) return false;
  std::error_code ignored;
  for (const Path& name : {path, fs::canonical(path, ignored)}) {
    if (std::ranges::contains(kEndings, ending_of(name)) || is_ir(name, content)) return true;
  }
  try {
    Absences absences;
    return !load_model(fs::canonical(path, ignored), &absences).graph->outputs.empty();
  } catch (const Error&) {
    return false;
  }
}

bool holds_text(const Path& path) {
  const Peek peek;
  const Bytes content = content_of(path);
  const std::string_view head = content.view().substr(0, content.view().find('\n', kHeadBytes));
  return !head.contains('\0') && is_utf8(head);
}

// Whether `model` is a model that keeps weights in `file`.
bool uses(const Path& model, const Path& file) {
  const Peek peek;
  std::error_code ignored;
  const Bytes content = content_of(model);
  if (is_ir(model, content)) return fs::equivalent(weights_of_ir(model), file, ignored);
  const auto names_it = [&] { return content.view().contains(file.filename().string()); };
  if (!content.view().starts_with('\x08')) return has_text_ending(model) && names_it() && is_model(model);

  Absences absences;
  ExternalFiles files(model, &absences);
  try {
    decode_model(content, files);
  } catch (const Error&) {
    return names_it();  // It may be of a newer ONNX.
  }
  std::vector<std::string> locations = files.locations();
  for (const auto& absence : absences) locations.push_back(absence.first);
  return std::ranges::any_of(locations, [&](const std::string& location) {
    return fs::equivalent(model.parent_path() / location, file, ignored) ||
           fs::equivalent(fs::canonical(model, ignored).parent_path() / location, file, ignored);
  });
}

// A model's data lies under its own folder, so the users of a file are in that file's folder or in one above it.
void require_unused(const Path& file, const Path& exception, const std::string& flag) {
  if (!is_there(file)) return;
  std::error_code ignored;
  std::set<Path> folders;
  for (Path folder : {fs::canonical("." / file.parent_path(), ignored), fs::canonical(file, ignored).parent_path()}) {
    while (!folder.empty() && folders.insert(folder).second) folder = folder.parent_path();
  }
  const Path excepted = fs::canonical("." / exception.parent_path(), ignored) / exception.filename();
  for (const Path& folder : folders) {
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      // A link to the model that is replaced leads to the new one afterwards.
      const bool is_excepted = entry.path() == excepted || fs::canonical(entry.path(), ignored) == excepted;
      if (is_excepted || !uses(entry.path(), file)) continue;
      throw Error(
          Cause::kBadInput,
          text("cannot write {}: it holds the weights of {}", file.string(),
               fs::proximate(folder, ignored).append(entry.path().filename().string()).lexically_normal().string()),
          text("give {} another name", flag));
    }
  }
}

void require_no_model(const Path& path, const std::string& flag) {
  if (!is_model(path)) return;
  throw Error(Cause::kBadInput, text("{} would replace the model {}", flag, path.string()),
              text("{} takes the path of a file to write; give it one of its own", flag));
}

void require_named_or_own(const Path& path, NamedBy named_by) {
  if (named_by == NamedBy::kUser || is_free_or_own(path)) return;
  throw Error(Cause::kBadInput, text("{} is there already, and assay did not write it as it is now", path.string()),
              "move it away, or choose another place with -o");
}

}  // namespace

void claim_report(const Path& path, const std::string& flag) {
  note_output(path, {.flag = flag});
  require_no_model(path, flag);
  if (ending_of(path) != ".png" && !holds_text(path)) {
    throw Error(Cause::kBadInput,
                text("{} would replace {}, which is no report and may hold weights or tensors", flag, path.string()),
                text("give {} another path, or remove that file", flag));
  }
  require_writable(path);
}

void claim_tensors(const Path& path, NamedBy named_by) {
  note_output(path, {.flag = "-o", .is_recorded = named_by == NamedBy::kAssay});
  require_no_model(path, "-o");
  require_named_or_own(path, named_by);
  if (named_by == NamedBy::kUser) require_unused(path, {}, "-o");
  require_writable(path);
}

void claim_model(const Path& path, NamedBy named_by) {
  note_output(path, {.flag = "-o", .is_recorded = named_by == NamedBy::kAssay, .replaces_link = true});
  require_named_or_own(path, named_by);
  if (!is_model(path)) {
    require_unused(path, {}, "-o");
    // The links to a blob of a model cache may lie anywhere, so its users cannot be found.
    if (!path.has_extension() && !std::filesystem::is_symlink(path) && !holds_text(path)) {
      throw Error(Cause::kBadInput, text("-o would replace {}, which is no model and may hold weights", path.string()),
                  "give -o another path, or remove that file");
    }
  }
  require_writable(path);
}

void claim_side_file(const Path& side_file, const Path& model) {
  const Claim of_model = claim_on(model).value_or(Claim());
  if (is_input(side_file)) {
    throw Error(
        Cause::kBadInput,
        text("the weights of {} would go to {}, which is an input of this command", model.string(), side_file.string()),
        "give -o another name");
  }
  note_output(side_file, {.flag = "-o", .is_recorded = of_model.is_recorded, .replaces_link = true});
  require_unused(side_file, model, "-o");
  if (of_model.is_recorded ? !is_free_or_own(side_file) : is_there(side_file) && !uses(model, side_file)) {
    throw Error(
        Cause::kBadInput,
        text("the weights of {} would replace {}, which another model may need", model.string(), side_file.string()),
        text("give -o another name, or remove {} if nothing needs it", side_file.string()));
  }
  require_writable(side_file);
}

Path claim_onnx(const Path& given, const Path& usual, bool has_data_file) {
  const Path& path = given.empty() ? usual : given;
  claim_model(path, given.empty() ? NamedBy::kAssay : NamedBy::kUser);
  if (has_data_file && !has_text_ending(path)) claim_side_file(data_file_for(path), path);
  return path;
}

}  // namespace assay::io
