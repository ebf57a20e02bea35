#pragma once

#include <array>
#include <cstdint>

#include "assay/engines/targets.h"

namespace assay::quantize {

enum class Mode : uint8_t { kStatic, kDynamic, kInt8Weights, kInt4Weights };
inline constexpr std::array kModes{"static", "dynamic", "int8-weights", "int4-weights"};

using Target = engines::QuantizationTarget;

}  // namespace assay::quantize
