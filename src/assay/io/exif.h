#pragma once

#include <string_view>

#include "assay/tensor/tensor.h"

// Cameras store an image as the sensor saw it, with a tag that says how to turn it.
namespace assay::io {

// EXIF's orientation in a whole JPEG or PNG file, from 1 to 8. It is 1, for upright, if there is none to be read.
int orientation_of(std::string_view file);

// The image is [height, width, channels].
Tensor upright(const Tensor& image, int orientation);

}  // namespace assay::io
