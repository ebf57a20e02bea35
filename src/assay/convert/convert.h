#pragma once

#include "assay/verify/verify.h"

// `assay convert`
namespace assay::conversion {

struct Options {
  Path model;
  std::string to;      // the target; empty to go by the output's ending
  Path output;         // empty for the model's name with the usual ending
  std::string engine;  // with its options; empty for the target's own as it is
  inputs::Options inputs;
  engines::TimeLimits limits;
  bool halves_states = false;
  bool skips_verify = false;

  // These options apply only when the result is ONNX.
  uint64_t opset = 0;  // 0 for the model's own
  bool external_data = false, one_file = false;
  std::string metric;  // "python" for the user's function
  double budget = 0;   // in percent; 0 for the usual one
};

struct Report {
  engines::Info engine;
  std::vector<Path> written;
  std::vector<Finding> findings;
  std::optional<verify::Report> verified;  // of what was written
};

// Converts to an engine's own file format, or to a compiler's language. For ONNX results see onnx.h.
Report convert(const Options& options);

}  // namespace assay::conversion
