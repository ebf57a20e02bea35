#pragma once

#include <vector>

#include "assay/ir/graph.h"

// Which of the files that the user gave make up which sample.
namespace assay::inputs {

// A file with one tensor, and the input that it is for. Without one, as in test data, its place or its content says
// that.
struct InputFile {
  Path path;
  const Value* input = nullptr;
};

struct Listed {
  Path path;
  std::vector<InputFile> files;  // one for each input; empty if `path` is an image, or names its tensors itself
};

struct Listing {
  std::vector<Listed> samples;
  std::vector<std::string> passed_over;  // what else a folder holds, relative to it
};

// `given` is a file, a folder, or trtexec's list NAME:FILE,NAME:FILE. Each file of a sample is noted as an input.
Listing list_samples(const Graph& graph, const Path& given);

}  // namespace assay::inputs
