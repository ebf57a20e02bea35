#pragma once

#include "assay/engines/targets.h"

namespace assay::engines::tensorrt {

// Some of the restrictions that onnx-tensorrt's docs/operators.md lists beside its operators.
std::optional<Restriction> broken_restriction(const NodeFacts& facts, Version version);

// TensorRT for RTX counts its versions from 1.0.
inline bool is_rtx(Version version) { return version.first == 1; }

}  // namespace assay::engines::tensorrt
