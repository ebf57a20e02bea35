#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

// Writes a folder in the layout of ONNX's test data: model.onnx, and test_data_set_0 with the inputs and right outputs.
// Where the engine has a Python package, a script shows the fault with nothing else.
// Sets finding.reproducer, or adds a line that says why there is none.
void write_reproducer(Trial& trial, const Mismatch& mismatch, std::string_view name, Finding& finding);

}  // namespace assay::verify
