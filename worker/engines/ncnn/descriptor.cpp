#include "assay/engines/descriptor.h"

#include "assay/engines/python_engine.h"

namespace assay::engines::ncnn {
namespace {

constexpr std::string_view kOperators =
#include "worker/engines/ncnn/operators.inc"
    ;

const Register kEngine({
    .name = "ncnn",
    .title = "ncnn",
    .summary = "Tencent's ncnn, through pnnx",
    .help = "choose with ncnn:fp16=on|off,winograd=on|off",
    .open = open_in_python,
    .packages = {.own = {"ncnn", "pnnx"}, .modules = {"ncnn"}},
    .formats =
        {{.name = "ncnn", .target = "ncnn", .endings = {".param"}, .weights_ending = ".bin", .has_fixed_shapes = true}},
    .threading = {.takes_threads = true},
    .tuning = {.knobs = {{"winograd", {"off"}}}},
    .support = OperatorSupport{.table = kOperators, .is_sampled = true, .builds_on_first_run = true},
});

}  // namespace
}  // namespace assay::engines::ncnn
