#pragma once

#include "assay/tensor/tensor.h"

namespace assay::io {

// Whether the path ends as a PNG or a JPEG file does.
bool is_image_file(const Path& path);

// A PNG or JPEG image as uint8[height,width,3], in RGB and upright.
Tensor load_image(const Path& path);

}  // namespace assay::io
