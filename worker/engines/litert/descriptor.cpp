#include "assay/engines/descriptor.h"

#include "assay/engines/python_engine.h"

namespace assay::engines::litert {
namespace {

constexpr std::string_view kOperators =
#include "worker/engines/litert/operators.inc"
    ;

const Register kEngine({
    .name = "litert",
    .title = "LiteRT",
    .summary = "Google's LiteRT, through onnx2tf",
    .help = "choose with litert:kernels=xnnpack|builtin|reference",
    .open = open_in_python,
    .packages = {.own = {"onnx2tf"}, .modules = {"onnx2tf"}, .needs_own_environment = true},
    .formats = {{.name = "tflite", .target = "litert", .endings = {".tflite"}, .has_fixed_shapes = true}},
    .threading = {.takes_threads = true},
    .tuning = {.knobs = {{"kernels", {"builtin"}}}},
    .support = OperatorSupport{.table = kOperators, .is_sampled = true, .builds_on_first_run = true},
});

}  // namespace
}  // namespace assay::engines::litert
