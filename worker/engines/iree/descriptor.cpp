#include "assay/engines/descriptor.h"

#include "assay/engines/python_engine.h"

namespace assay::engines::iree {
namespace {

const PipPackages kPackages{
    .own = {"iree-base-compiler", "iree-base-runtime"}, .others = {"onnx"}, .modules = {"iree"}};

std::unique_ptr<Engine> start_torch_writer(Spec spec, const TimeLimits& limits) {
  return open_python_converter(std::move(spec), limits, "mlir-torch", kPackages);
}

std::unique_ptr<Engine> start_linalg_writer(Spec spec, const TimeLimits& limits) {
  return open_python_converter(std::move(spec), limits, "mlir-linalg", kPackages);
}

// The passes from Torch to TOSA are torch-mlir's, so this needs none of IREE's packages.
std::unique_ptr<Engine> start_tosa_writer(Spec spec, const TimeLimits& limits) {
  return open_python_converter(std::move(spec), limits, "mlir-tosa", {{"torch-mlir"}, {"onnx"}, {"torch_mlir"}});
}

const Register kEngine({
    .name = "iree",
    .title = "IREE",
    .summary = "IREE, an MLIR compiler",
    .help = "choose with iree:pipeline=O0|O1|O2|O3,target=llvm-cpu",
    .open = open_in_python,
    .compiles_ahead = true,
    .packages = kPackages,
    .languages = {{"mlir-torch", ".torch.mlir", start_torch_writer},
                  {"mlir-linalg", ".linalg.mlir", start_linalg_writer},
                  {"mlir-tosa", ".tosa.mlir", start_tosa_writer}},
    .threading = {.takes_threads = true},
    .tuning = {.turn = Tuning::Turn::kIfTimeAllows, .knobs = {{"pipeline", {"O2", "O3"}}}},
});

}  // namespace
}  // namespace assay::engines::iree
