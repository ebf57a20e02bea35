#pragma once

#include "assay/engines/descriptor.h"

// The functions of ONNX Runtime's descriptor that have files of their own.
namespace assay::engines::ort {

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& limits);

// As Info::python, with the same settings as the worker makes of these options.
std::string script_for(const Spec& spec);

// Reads the trace of its profiler, and the optimised graph that comes with it.
std::vector<Kernel> read_trace(const wire::Message& reply);

}  // namespace assay::engines::ort
