#pragma once

#include "assay/base/written.h"
#include "assay/package/package.h"

namespace assay::package {

// What a device asks of its container and its node.
struct Device {
  std::string resource;  // of its device plugin; empty for a CPU
  std::string label;     // that such nodes have
  std::string docker_flags;
  std::string base = "python:3.12-slim";
  std::string system_packages;
  bool lacks_drivers = false;  // The base image does not have all that it needs.
};

engines::Accelerator accelerator_of(const engines::Spec& spec);
Device device_for(const engines::Spec& spec);

// A package while it is written.
struct Draft {
  const Options& options;  // with no choice left open
  const bench::Workload& work;
  Report& report;
  const OutputFolder& folder;

  void write(const std::string& name, std::string_view content) const;
  void write_model(const std::string& name) const;
  void warn(Finding finding) const;
};

// Whether Triton serves the package, and not `assay serve`.
bool is_for_triton(const Options& options);

// Throws if Triton has none for the engine.
const engines::TritonBackend& triton_backend_of(const engines::Spec& spec);

// These two give the model's place in the package.
std::string write_triton_repository(const Draft& draft);
std::string write_image(const Draft& draft);

void write_deployment(const Draft& draft);
void write_inference_service(const Draft& draft);
void write_smoke_test(const Draft& draft, const std::string& model, std::span<const Tensor> engines_outputs);

// As one word for sh.
std::string in_shell(std::string_view untrusted);

// Runs the engine for its checks and its needs, and gives its outputs.
std::vector<Tensor> try_out(const Options& options, const std::shared_ptr<const bench::Workload>& work, Report& report);

}  // namespace assay::package
