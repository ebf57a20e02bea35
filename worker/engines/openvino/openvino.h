#pragma once

#include "assay/engines/descriptor.h"

// The functions of OpenVINO's descriptor that have a file of their own.
namespace assay::engines::openvino {

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits);

// The IR is written from Python, since the C API cannot write it.
std::unique_ptr<Engine> start_ir_writer(Spec spec, const TimeLimits& limits);

}  // namespace assay::engines::openvino
