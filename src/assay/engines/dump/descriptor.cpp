#include "assay/engines/descriptor.h"

#include "assay/engines/dump/dump.h"

namespace assay::engines::dump {
namespace {

std::unique_ptr<Engine> start(Spec spec, const TimeLimits& /*limits*/) {
  return std::make_unique<Dump>(std::move(spec));
}

const Register kEngine({
    .name = "dump",
    .summary = "Tensors that a chip or another program saved",
    .help = "give them as dump:path=tensors.npz, or a folder of .npy or .bin files",
    .open = start,
    .needs_options = true,
    .runs = Runs::kNoModel,
    .options_declare_profile = true,
});

}  // namespace
}  // namespace assay::engines::dump
