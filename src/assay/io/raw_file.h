#pragma once

#include "assay/base/files.h"

namespace assay::io {

// Whether a file of that name holds nothing but a tensor's elements.
inline bool is_raw_file(const Path& path) { return ending_of(path) == ".bin" || ending_of(path) == ".raw"; }

}  // namespace assay::io
