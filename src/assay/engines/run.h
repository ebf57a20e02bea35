#pragma once

#include <string>
#include <vector>

#include "assay/engines/engine.h"
#include "assay/inputs/options.h"
#include "assay/tensor/statistics.h"

// `assay run`
namespace assay::engines {

struct RunOptions {
  Path model;
  std::string engine = "ort";
  inputs::Options inputs;
  TimeLimits limits;
  Path output;  // a tensor file, or for several samples a folder; may be empty
};

struct RunReport {
  struct Output {
    std::string name;
    Type type;
    Statistics statistics;
    std::vector<std::string> first_values;
  };

  struct Sample {
    std::string name;
    std::vector<Output> outputs;
    Path saved_to;
  };

  Info engine;
  std::vector<Sample> samples;
  std::vector<Finding> findings;
  bool is_complete = false;
};

RunReport run(const RunOptions& options);

}  // namespace assay::engines
