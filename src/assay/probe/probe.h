#pragma once

#include "assay/base/verdict.h"
#include "assay/engines/catalogue.h"

// `assay probe`, which measures an engine's arithmetic with small crafted graphs.
namespace assay::probe {

struct Options {
  std::string engine;
  Path output;  // empty for none
  engines::TimeLimits limits;
};

// What one kernel did in one type.
struct KernelResult {
  std::string kernel;
  DType dtype = DType::kUndefined;
  bool is_measured = false;  // on the engine's own device
  bool is_right = false;     // within the error bars of the measured profile
};

struct Report {
  std::string spec_string;
  engines::Info engine;  // with the measured profile
  std::vector<KernelResult> kernels;
  std::vector<Finding> findings;
  Path written;
  Verdict verdict = Verdict::kOk;
  double seconds = 0;
};

Report probe(const Options& options);

// As engines::open(), for a command that judges the engine. One whose arithmetic nobody has declared is held to what
// is measured, which is kept in a cache.
std::unique_ptr<engines::Engine> open_measured(const engines::Spec& spec, const engines::TimeLimits& limits,
                                               engines::Need need = engines::Need::kRunning);

}  // namespace assay::probe
