#pragma once

#include <span>
#include <vector>

#include "assay/base/files.h"
#include "assay/tensor/tensor.h"

// NumPy's zip archive of named arrays.
namespace assay::io {

std::vector<NamedTensor> decode_npz(const Bytes& content);
void write_npz(std::span<const NamedTensor> tensors, AtomicFile& file);

}  // namespace assay::io
