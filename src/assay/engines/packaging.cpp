#include "assay/engines/packaging.h"

#include <ranges>

namespace assay::engines {

Accelerator accelerator_named_in(const Spec& spec) {
  Spec rest = spec;
  const std::string kind = lowercase(rest.take("provider") + rest.take("target") + rest.take("device"));
  if (kind.contains("cuda")) return Accelerator::kNvidiaGpu;
  if (kind.starts_with("rocm") || kind.starts_with("migraphx") || kind == "hip") return Accelerator::kAmdGpu;
  return Accelerator::kNone;
}

VersionNumbers version_numbers(const std::string& version) {
  VersionNumbers numbers{};
  for (auto [number, part] : std::views::zip(numbers, split(version, '.'))) number = parse_integer(part).value_or(0);
  return numbers;
}

}  // namespace assay::engines
