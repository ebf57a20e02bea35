#pragma once

#include "assay/lint/rule.h"
#include "assay/lint/target.h"

namespace assay::lint {

// The restrictions that onnx-tensorrt's docs/operators.md lists beside its operators, as far as a file shows them.
void check_forms(Check& c, const Target& target);

}  // namespace assay::lint
