#pragma once

#include "assay/engines/engine.h"

// The engines of this build.
namespace assay::engines {

std::unique_ptr<Engine> open_dump(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_iree(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_kserve(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_openvino(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_ort(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_plugin(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_python(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_reference(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_sim(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_tensorrt(Spec spec, const TimeLimits& limits);
std::unique_ptr<Engine> open_tvm(Spec spec, const TimeLimits& limits);

// It only compiles, into OpenVINO's IR, which the C API cannot write.
std::unique_ptr<Engine> open_openvino_converter(Spec spec, const TimeLimits& limits);

// The same for a compiler's language, which is the spec's name: "mlir-torch", "mlir-linalg", "mlir-tosa" or "relax".
std::unique_ptr<Engine> open_lowering(Spec spec, const TimeLimits& limits);

}  // namespace assay::engines
