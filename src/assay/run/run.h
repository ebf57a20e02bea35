#pragma once

#include <string>
#include <vector>

#include "assay/engines/engine.h"
#include "assay/inputs/options.h"
#include "assay/tensor/statistics.h"

// `assay run`
namespace assay::running {

struct RunOptions {
  Path model;
  Path compiled;       // the engine's own file for that model, if it is to run one
  std::string engine;  // by default ort, or the compiled file's
  inputs::Options inputs;
  engines::TimeLimits limits;
  Path output;  // a tensor file, or for several samples a folder; may be empty

  // Golden vectors: `output` gets every tensor, in a form that the engine `dump` reads.
  bool all_tensors = false;
  std::string format;  // of the files in a folder: "npy" or "bin"
  Path mapping;
};

struct RunReport {
  struct Output {
    std::string name;
    Type type;
    Statistics statistics;
    std::vector<std::string> first_values;
    bool is_state = false;
  };

  struct Sample {
    std::string name;
    std::vector<Output> outputs;
    Path saved_to;
    int64_t tensors_saved = 0;  // with all_tensors

    // Of a decoder: the tokens of its prompt, those that it then gave, and both as text if it has a tokeniser.
    std::vector<int64_t> prompt, tokens;
    std::string text;
  };

  engines::Info engine;
  std::vector<Sample> samples;
  std::vector<Finding> findings;
  bool is_complete = false;
};

RunReport run(const RunOptions& options);

}  // namespace assay::running
