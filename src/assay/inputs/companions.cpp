#include "assay/inputs/companions.h"

#include "assay/base/files.h"

namespace assay::inputs {
namespace {

// The file whose name has `to` in place of the first of these words, or else `usual`.
Path sibling_of(const Path& model, std::initializer_list<std::string_view> words, std::string_view to,
                std::string_view usual) {
  std::string name = model.filename();
  for (const std::string_view word : words) {
    const size_t place = name.find(word);
    if (place == std::string::npos) continue;
    const Path own = model.parent_path() / name.replace(place, word.size(), to);
    return is_there(own) ? own : file_beside(model, usual);
  }
  return {};
}

}  // namespace

// Hugging Face's repositories keep their ONNX files in a folder of that name.
Path file_beside(const Path& model, std::string_view name) {
  const Path folder = model.parent_path();
  if (model.empty()) return {};
  if (is_there(folder / name)) return folder / name;
  const Path above = folder.parent_path() / name;
  return folder.filename() == "onnx" && is_there(above) ? above : Path();
}

Path encoder_beside(const Path& decoder) {
  const Path own = sibling_of(decoder, {"decoder_model_merged", "decoder_with_past_model", "decoder_model"},
                              "encoder_model", "encoder_model.onnx");
  return own.empty() ? sibling_of(decoder, {"decoder"}, "encoder", "encoder_model.onnx") : own;
}

Path prefill_model_beside(const Path& decoder) {
  return sibling_of(decoder, {"decoder_with_past_model"}, "decoder_model", "decoder_model.onnx");
}

}  // namespace assay::inputs
