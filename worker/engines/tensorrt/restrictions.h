#pragma once

#include "assay/engines/targets.h"

namespace assay::engines::tensorrt {

// Some of the restrictions that onnx-tensorrt's docs/operators.md lists beside its operators.
std::optional<Restriction> broken_restriction(const NodeFacts& facts, int64_t major);

}  // namespace assay::engines::tensorrt
