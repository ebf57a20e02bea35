#pragma once

#include "assay/base/written.h"
#include "assay/package/package.h"

namespace assay::package {

// What a device asks of its container and its node.
struct Device {
  std::string resource;  // the resource name of its Kubernetes device plugin; empty for a CPU
  std::string label;     // the label of the nodes that have the device
  std::string docker_flags;
  std::string base = "python:3.12-slim";  // For an NVIDIA GPU it follows from the engine's ImageNeeds instead.
  std::string system_packages;
  bool lacks_drivers = false;  // The base image does not have all that it needs.
};

engines::Accelerator accelerator_of(const engines::Spec& spec);
Device device_for(const engines::Spec& spec);

// The state that is shared by the functions that write a package's files.
struct Draft {
  const Options& options;  // with all defaults filled in
  const bench::Workload& work;
  Report& report;
  const OutputFolder& folder;

  void write(const std::string& name, std::string_view content) const;
  void write_model(const std::string& name) const;
  void warn(Finding finding) const;
};

// Whether Triton serves the package, and not `assay serve`.
bool is_for_triton(const Options& options);

// Throws if Triton has no backend for the engine.
const engines::TritonBackend& triton_backend_of(const engines::Spec& spec);

// The release of Triton that a package is for, given --triton-release. Throws if that is no release, or is too old.
std::string triton_release_for(const std::string& asked);

// The workload with an IR version that the engine in that release reads. Throws if it cannot load the model's opset.
std::shared_ptr<const bench::Workload> fit_to_triton_release(std::shared_ptr<const bench::Workload> work,
                                                             const Options& options);

// The workload with inputs and outputs that Triton's backend accepts. `outputs` are the engine's, and are reshaped to
// match. Throws if the backend cannot take one of them.
bench::Workload with_triton_ports(const bench::Workload& work, const Report& report, std::vector<Tensor>& outputs);

// These two return the model's path within the package.
std::string write_triton_repository(const Draft& draft);
std::string write_image(const Draft& draft);

void write_deployment(const Draft& draft);
void write_inference_service(const Draft& draft);
void write_smoke_test(const Draft& draft, const std::string& model, std::span<const Tensor> engines_outputs);

// Quotes the text, where needed, so that sh reads it as one word.
std::string shell_quoted(std::string_view untrusted);

// Runs the engine to verify it, to decide on batching and to measure its resources. Returns its outputs.
std::vector<Tensor> run_trial(const Options& options, const std::shared_ptr<const bench::Workload>& work,
                              Report& report);

}  // namespace assay::package
