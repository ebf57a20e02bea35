#include "assay/package/parts.h"

#include <algorithm>

#include "assay/io/model_file.h"

namespace assay::package {

engines::Accelerator accelerator_of(const engines::Spec& spec) {
  return engines::descriptor_of(spec.name).packaging.accelerator(spec);
}

Device device_for(const engines::Spec& spec) {
  using enum engines::Accelerator;
  switch (accelerator_of(spec)) {
    case kNvidiaGpu:
      return {.resource = "nvidia.com/gpu",
              .label = "nvidia.com/gpu.present",
              .docker_flags = "--gpus 1",
              .system_packages = "python3-venv"};
    case kAmdGpu:
      return {.resource = "amd.com/gpu",
              .label = "feature.node.kubernetes.io/amd-gpu",
              .docker_flags = "--device /dev/kfd --device /dev/dri",
              .base = "rocm/dev-ubuntu-24.04",
              .system_packages = "python3-venv",
              .lacks_drivers = true};
    case kIntelGpu:
      return {"gpu.intel.com/i915", "intel.feature.node.kubernetes.io/gpu",
              "--device /dev/dri --group-add \"$(getent group render | cut -d: -f3)\"", "ubuntu:24.04",
              "python3-venv intel-opencl-icd"};
    case kIntelNpu:
      return {.resource = "npu.intel.com/accel",
              .label = "intel.feature.node.kubernetes.io/npu",
              .docker_flags = "--device /dev/accel",
              .lacks_drivers = true};
    case kOther: return {.lacks_drivers = true};
    case kNone: break;
  }
  return {};
}

bool is_for_triton(const Options& options) { return options.target == "triton" || !options.storage_uri.empty(); }

void Draft::write(const std::string& name, std::string_view content) const {
  write_file(folder.place_of(name), content);
  report.files.push_back(name);
}

void Draft::write_model(const std::string& name) const {
  io::save_model(work.model, folder.place_of(name));
  report.files.push_back(name);
}

void Draft::warn(Finding finding) const {
  finding.severity = Severity::kWarning;
  report.findings.push_back(std::move(finding));
}

std::string shell_quoted(std::string_view untrusted) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-_./:=,@").contains(static_cast<char>(c));
  };
  if (!untrusted.empty() && std::ranges::all_of(untrusted, is_plain)) return std::string(untrusted);
  return "'" + join(split(untrusted, '\''), R"('\'')") + "'";
}

}  // namespace assay::package
