#pragma once

#include "assay/engines/descriptor.h"

// The functions of OpenVINO's descriptor that have a file of their own.
namespace assay::engines::openvino {

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits);

// The IR is written from Python, since the C API cannot write it.
std::unique_ptr<Engine> start_ir_writer(Spec spec, const TimeLimits& limits);

// The C API cannot add outputs, so they are added to the XML. XML that is no IR comes back as it is, for the engine to
// refuse.
TappedFile tap_ir(std::string_view xml, const std::set<std::string>& names);

}  // namespace assay::engines::openvino
