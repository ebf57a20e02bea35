#pragma once

#include "assay/bench/row.h"

// `assay package`
namespace assay::package {

struct Options {
  Path model;
  std::string target;  // triton, kserve, k8s or docker
  std::string engine;  // by default ort
  Path advice;         // the JSON of `assay advise`
  Path output;         // by default NAME-TARGET
  std::string name;    // by default after the model's file
  inputs::Options inputs;
  engines::TimeLimits limits;
  bool skips_verify = false;

  uint64_t instances = 0, max_batch = 0;  // 0 for the advice's, or as `serve` has them
  std::string image;                      // by default NAME:1
  std::string storage_uri;
  std::string triton_release;  // "26.09"; by default the newest that assay knows
  uint64_t min_replicas = 1, max_replicas = 4;
  std::vector<std::string> devices;    // "/dev/npu0"
  std::vector<std::string> resources;  // "vendor.com/npu=1"
};

// The resources that one replica needs.
struct Needs {
  double cores = 1, memory_bytes = 0, start_seconds = 0;
  // False if the engine does not run here, so that the figures are those of ONNX Runtime on the CPU.
  bool is_measured = false;
};

struct Report {
  std::string name, target;
  Path folder;  // empty if nothing was written
  std::vector<std::string> files;
  std::string spec;
  engines::Info engine;  // has only its name if it does not run here
  bench::Check check = bench::Check::kNotVerified;
  int64_t instances = 1, max_batch = 1;
  std::string why_unbatched;
  Needs needs;
  std::vector<std::string> steps;  // commands, in the folder
  std::vector<Finding> findings;
};

// Writes nothing for an engine that computes the model wrongly.
Report package(const Options& given);

}  // namespace assay::package
