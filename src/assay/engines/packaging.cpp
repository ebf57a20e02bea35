#include "assay/engines/packaging.h"

namespace assay::engines {

Accelerator accelerator_named_in(const Spec& spec) {
  Spec rest = spec;
  const std::string kind = lowercase(rest.take("provider") + rest.take("target") + rest.take("device"));
  if (kind.contains("cuda")) return Accelerator::kNvidiaGpu;
  if (kind.starts_with("rocm") || kind.starts_with("migraphx") || kind == "hip") return Accelerator::kAmdGpu;
  return Accelerator::kNone;
}

}  // namespace assay::engines
