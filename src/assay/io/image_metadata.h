#pragma once

#include <string_view>

#include "assay/tensor/tensor.h"

// What an image file says beside its pixels. Cameras store them as the sensor saw them, with a tag for how to turn
// them.
namespace assay::io {

// EXIF's orientation in a whole JPEG or PNG file, from 1 to 8. It is 1, for upright, if there is none to be read.
int orientation_of(std::string_view file);

// The file without its gamma and colour profile.
std::string without_colour_space(std::string_view png);

// The image is [height, width, channels].
Tensor upright(const Tensor& image, int orientation);

}  // namespace assay::io
