#pragma once

#include "assay/tensor/tensor.h"

namespace assay::io {

// Whether the path ends as a PNG or a JPEG file does.
bool is_image_file(const Path& path);

// A PNG or JPEG image as uint8[height,width,3], in RGB and upright.
Tensor load_image(const Path& path);

// A PNG image whose pixels are classes, as int32[height,width]: the indices of a palette, or the levels of grey.
Tensor load_mask(const Path& path);

// uint8[height,width,3 or 4] as a URL that holds a PNG image.
std::string png_url(const Tensor& pixels);

}  // namespace assay::io
