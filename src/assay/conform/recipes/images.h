#pragma once

#include "assay/conform/draft.h"

namespace assay::conform {

// A kernel that slides over an image.
struct Sliding {
  Dims image, kernel;
  Attributes attributes;  // strides, dilations and padding
};

// No window of it lies wholly in the padding.
Sliding sliding(Draft& d, int64_t rank);

// [batch, channels, ...]
Dims with_channels(int64_t batch, int64_t channels, Dims image);

}  // namespace assay::conform
