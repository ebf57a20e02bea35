#pragma once

#include <span>
#include <vector>

#include "assay/tensor/tensor.h"

namespace assay::io {

// The tensors of one sample. A tensor has no name if its file has none for it.
using TensorSet = std::vector<NamedTensor>;

// Whether the path ends as a tensor file does: .npz, .npy, .pb, .safetensors or .json.
bool is_tensor_file(const Path& path);

// Reads a tensor file, by its content. Only Polygraphy's JSON holds more than one set.
std::vector<TensorSet> load_tensors(const Path& path);

// Like load_tensors(), but also accepts the results that Polygraphy saves with --save-outputs.
std::vector<TensorSet> load_results(const Path& path);

// Throws unless save_tensors() can put `count` tensors there.
void require_savable(const Path& path, size_t count);

// Writes .npz or .safetensors, or a single tensor as .npy or .pb. The tensors of a sequence `s` are saved as `s[0]`,
// `s[1]` and so on, and an optional that holds nothing is left out.
void save_tensors(std::span<const NamedTensor> values, const Path& path);

}  // namespace assay::io
