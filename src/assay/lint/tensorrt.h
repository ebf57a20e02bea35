#pragma once

#include "assay/lint/rule.h"
#include "assay/lint/target.h"

namespace assay::lint {

// Some of the restrictions that onnx-tensorrt's docs/operators.md lists beside its operators.
void check_forms(Check& c, const Target& target);

}  // namespace assay::lint
