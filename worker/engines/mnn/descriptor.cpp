#include "assay/engines/descriptor.h"

#include "assay/engines/python_engine.h"

namespace assay::engines::mnn {
namespace {

constexpr std::string_view kOperators =
#include "worker/engines/mnn/operators.inc"
    ;

const Register kEngine({
    .name = "mnn",
    .title = "MNN",
    .summary = "Alibaba's MNN, through its converter",
    .help = "choose with mnn:precision=normal|high|low,winograd=large|small",
    .open = open_in_python,
    .packages = {.own = {"MNN"}, .modules = {"MNN"}},
    .formats = {{.name = "mnn", .target = "mnn", .endings = {".mnn"}, .has_fixed_shapes = true}},
    .threading = {.takes_threads = true},
    .tuning = {.knobs = {{"winograd", {"small"}}}},
    .support = OperatorSupport{.table = kOperators, .is_sampled = true, .builds_on_first_run = true},
});

}  // namespace
}  // namespace assay::engines::mnn
