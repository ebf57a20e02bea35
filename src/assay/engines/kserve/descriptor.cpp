#include "assay/engines/descriptor.h"

#include "assay/engines/kserve/kserve.h"

namespace assay::engines::kserve {
namespace {

const Register kEngine({
    .name = "kserve",
    .summary = "A model behind Triton, KServe, assay serve or another inference server",
    .help = "give it as kserve:url=http://localhost:8000,name=MODEL",
    .open = start,
    .needs_options = true,
    .runs = Runs::kServedModel,
});

}  // namespace
}  // namespace assay::engines::kserve
