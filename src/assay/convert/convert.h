#pragma once

#include "assay/verify/verify.h"

// `assay convert`
namespace assay::convert {

struct Options {
  Path model;
  std::string to;      // "openvino" or "plan"; empty to go by the output's ending
  Path output;         // empty for the model's name with the usual ending
  std::string engine;  // with its options; empty for the target's own as it is
  inputs::Options inputs;
  engines::TimeLimits limits;
  bool skips_verify = false;
};

struct Report {
  engines::Info engine;
  std::vector<Path> written;
  std::vector<Finding> findings;
  std::optional<verify::Report> verified;  // of what was written
};

Report convert(const Options& options);

}  // namespace assay::convert
