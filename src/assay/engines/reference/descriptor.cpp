#include "assay/engines/descriptor.h"

#include "assay/engines/reference/reference.h"

namespace assay::engines::reference {
namespace {

// NOLINTNEXTLINE(performance-unnecessary-value-param): all engines are opened through one signature
std::unique_ptr<Engine> start(Spec spec, const TimeLimits& /*limits*/) {
  spec.require_all_taken("it has none; `sim` rounds as a device would");
  return reference_engine(spec.name, std::nullopt);
}

const Register kEngine({.name = "reference", .summary = "assay's own float64 reference", .open = start});

}  // namespace
}  // namespace assay::engines::reference
