#pragma once

#include <span>
#include <vector>

#include "assay/io/wire.h"
#include "assay/tensor/tensor.h"

// The two tensor formats that are built on JSON.
namespace assay::io {

std::vector<NamedTensor> decode_safetensors(const Bytes& content);
Rope encode_safetensors(std::span<const NamedTensor> tensors);

// What Polygraphy's --save-inputs writes, and if asked what --save-outputs does: a list of samples.
std::vector<std::vector<NamedTensor>> decode_polygraphy(const Bytes& content, bool takes_results);

}  // namespace assay::io
