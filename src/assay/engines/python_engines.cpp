#include <utility>

#include "assay/base/files.h"
#include "assay/engines/builtin.h"
#include "assay/engines/worker_engine.h"

// The engines of which assay knows only how to start their workers.
namespace assay::engines {
namespace {

std::unique_ptr<Engine> open_package(Spec spec, const TimeLimits& limits, std::string_view package,
                                     std::string_view requirements) {
  const Host host = python_host(spec, package);
  const std::string help =
      text("pip install {} beside assay, or name a Python that has it with {}:python=PATH", requirements, spec.name);
  return open_in_worker({spec, host, {}, help}, limits);
}

}  // namespace

std::unique_ptr<Engine> open_iree(Spec spec, const TimeLimits& limits) {
  return open_package(std::move(spec), limits, "iree", "iree-base-compiler iree-base-runtime onnx");
}

std::unique_ptr<Engine> open_tensorrt(Spec spec, const TimeLimits& limits) {
  return open_package(std::move(spec), limits, "tensorrt", "tensorrt numpy");
}

std::unique_ptr<Engine> open_tvm(Spec spec, const TimeLimits& limits) {
  return open_package(std::move(spec), limits, "tvm", "apache-tvm onnx");
}

std::unique_ptr<Engine> open_lowering(Spec spec, const TimeLimits& limits) {
  const std::string target = spec.options["to"] = std::exchange(spec.name, "lowering");
  if (target == "relax") return open_package(std::move(spec), limits, "tvm", "apache-tvm onnx");
  if (target == "mlir-tosa") return open_package(std::move(spec), limits, "torch_mlir", "torch-mlir onnx");
  return open_package(std::move(spec), limits, "iree", "iree-base-compiler iree-base-runtime onnx");
}

std::unique_ptr<Engine> open_python(Spec spec, const TimeLimits& limits) {
  if (!spec.options.contains("class")) bad_input("the engine python needs its class: python:class=my_chip.py:MyChip");
  const Host host = python_host(spec, "");
  return open_in_worker({spec, host, {}, "name a Python that has what the class needs with python:python=PATH"},
                        limits);
}

std::unique_ptr<Engine> open_plugin(Spec spec, const TimeLimits& limits) {
  const Host host = native_host(spec);
  std::string library = spec.take("lib");
  if (library.empty()) bad_input("the engine plugin needs its library: plugin:lib=libchip.so");
  if (host.remote.empty() && is_there(library)) library = std::filesystem::absolute(library);
  return open_in_worker({spec, host, {library}, "docs/guides/chips.md says how to build a plugin"}, limits);
}

}  // namespace assay::engines
