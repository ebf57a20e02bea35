#pragma once

#include <array>

#include "assay/base/bytes.h"

// The files that exporters put beside a model.
namespace assay::inputs {

inline constexpr const char* kPreprocessorConfig = "preprocessor_config.json";
inline constexpr const char* kTokenizerFile = "tokenizer.json";
// Where several have a setting, the first counts.
inline constexpr std::array kTextConfigs{"generation_config.json", "genai_config.json", "config.json"};
inline constexpr size_t kLargestConfig = size_t{16} << 20;

// The file of that name that goes with a model, or an empty path.
Path file_beside(const Path& model, std::string_view name);

// For a decoder: the encoder that goes with it, and the model that makes its first cache. Else an empty path.
Path encoder_beside(const Path& decoder);
Path prefill_model_beside(const Path& decoder);

}  // namespace assay::inputs
