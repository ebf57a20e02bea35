#include "assay/engines/descriptor.h"

#include "assay/engines/profiles.h"
#include "assay/engines/reference/reference.h"

namespace assay::engines::sim {
namespace {

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& /*limits*/) {
  const Profile profile = take_precision(spec);
  spec.require_all_taken("its options are precision, accumulator, ftz and profile, as in sim:precision=fp16,ftz=on");
  return reference_engine(spec.name, profile);
}

const Register kEngine({
    .name = "sim",
    .summary = "The reference, rounding as a device would",
    .help = "choose how with sim:precision=fp32|tf32|bf16|fp16,accumulator=fp32|bf16|fp16,ftz=on|off",
    .open = start,
    .is_simulator = true,
    .options_declare_profile = true,
});

}  // namespace
}  // namespace assay::engines::sim
