#pragma once

#include <string_view>

#include "assay/tensor/tensor.h"

namespace assay::io {

// Cameras store pixels as the sensor saw them, with an EXIF tag for how to turn them. `exif` is a whole JPEG file, or
// "Exif\0\0" and the tags. The image is [height, width, channels], and stays as it is if there is no such tag.
Tensor upright(const Tensor& image, std::string_view exif);

}  // namespace assay::io
