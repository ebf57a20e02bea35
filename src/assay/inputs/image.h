#pragma once

#include <optional>

#include "assay/inputs/options.h"

namespace assay::inputs {

// Turns uint8[height,width,3] pixels into an input of `type`, with channels first or last, in colour or grey, and a
// batch axis or none. By default the image is scaled to cover the input, and cropped at the centre. Black and white
// become the ends of `range`, before they are normalised: by default 0 and 1 for floats, and 0 and 255 for integers.
Tensor image_as_input(const Tensor& pixels, const Type& type, const std::optional<Range>& range,
                      const ImageOptions& options = {});

// Throws if the options do not go with that input.
void require_fit(const Type& type, const std::optional<Range>& range, const ImageOptions& options);

}  // namespace assay::inputs
