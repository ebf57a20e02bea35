#pragma once

#include "assay/inputs/options.h"

namespace assay::inputs {

// How a model's pictures are prepared.
struct Preprocessing {
  ImageOptions image;
  std::optional<Range> range;
  std::string source;  // where the settings that no flag gave are from, or empty
};

// The flags, and for each that is not given what is stored with the model: in a Hugging Face preprocessor_config.json
// beside it, or else in its metadata. `type` is that of its input.
Preprocessing preprocessing_for(const Model& model, const Type& type, const ImageOptions& flags,
                                const std::optional<Range>& range);

// The flags that give the same: "--resize 256 --mean 0.5".
std::string flags_text(const Preprocessing& preprocessing);

}  // namespace assay::inputs
