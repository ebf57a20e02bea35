#pragma once

#include "assay/engines/runner.h"
#include "assay/inputs/options.h"
#include "assay/io/accepted.h"
#include "assay/verify/report.h"

// `assay verify`
namespace assay::verify {

struct Options {
  Path model;
  Path compiled;                     // an engine's own file for that model, if that is what is judged
  std::vector<std::string> engines;  // by default ort, or the compiled file's
  std::vector<std::string> trusted;  // operators, domains and nodes whose results are taken as they come
  inputs::Options inputs;
  engines::TimeLimits limits;
  size_t tap_budget = engines::Budgets::kUsualCutOut;
  Path reproducers = "assay-out";  // empty for none
  io::AcceptedOptions accepted;
  std::shared_ptr<engines::Engine> started;  // The only engine, if the caller has it running already.
};

Report verify(const Options& options);

}  // namespace assay::verify
