#pragma once

#include "assay/engines/descriptor.h"

// Starts the Python code in an engine's folder.
namespace assay::engines {

// Its backend.py, in a Python that has the packages of its descriptor.
std::unique_ptr<Engine> open_in_python(Spec spec, const TimeLimits& limits);

// Its converter.py, which only compiles, in a Python that has these packages. `target` is what it is to write.
std::unique_ptr<Engine> open_python_converter(Spec spec, const TimeLimits& limits, const std::string& target,
                                              const PipPackages& packages);

}  // namespace assay::engines
