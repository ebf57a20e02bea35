#include "assay/engines/descriptor.h"

#include "assay/engines/python_engine.h"

namespace assay::engines::tvm {
namespace {

const PipPackages kPackages{.own = {"apache-tvm"}, .others = {"onnx"}, .modules = {"tvm"}};

std::unique_ptr<Engine> start_relax_writer(Spec spec, const TimeLimits& limits) {
  return open_python_converter(std::move(spec), limits, "relax", kPackages);
}

const Register kEngine({
    .name = "tvm",
    .title = "TVM",
    .summary = "Apache TVM, through Relax",
    .help = "choose with tvm:pipeline=default|fused,target=llvm",
    .open = open_in_python,
    .compiles_ahead = true,
    .packages = kPackages,
    .languages = {{"relax", ".relax.py", start_relax_writer}},
    .threading = {.takes_threads = true},
    .tuning = {.turn = Tuning::Turn::kIfTimeAllows, .knobs = {{"pipeline", {"fused"}}}},
});

}  // namespace
}  // namespace assay::engines::tvm
