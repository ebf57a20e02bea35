#pragma once

#include "assay/inputs/options.h"
#include "assay/verify/report.h"

// `assay verify`
namespace assay::verify {

struct Options {
  Path model;
  std::vector<std::string> engines{"ort"};
  inputs::Options inputs;
  engines::TimeLimits limits;
  size_t tap_budget = size_t{64} << 20;  // see Taps
  Path reproducers = "assay-out";        // empty for none
};

Report verify(const Options& options);

}  // namespace assay::verify
