#pragma once

#include "assay/base/files.h"
#include "assay/verify/part.h"

namespace assay::verify {

// Where reproducers go. Several engines may share one.
struct Reproducers {
  Path folder;  // empty for none
  TakenNames& taken;
};

// Writes the part as ONNX's test data, in a new folder that is named after `name`, and enters that in the finding.
void write_reproducer(const VerifyContext& context, const Mismatch& mismatch, const Reproducers& reproducers,
                      std::string_view name, Finding& finding);

// The same for a fault that no one wrong result shows. `earlier` has the inputs of a run that must come first, if any.
void write_reproducer(const Part& part, const TensorMap* earlier, const Reproducers& reproducers, Finding& finding);

}  // namespace assay::verify
