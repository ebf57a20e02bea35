#pragma once

#include "assay/io/accepted.h"
#include "assay/lint/target.h"

namespace assay::lint {

// `assay lint`
struct Options {
  Path model;
  std::vector<std::string> targets;
  std::vector<std::string> selected, ignored;  // rules, alone or joined by commas
  std::vector<std::string> shapes;
  bool fixes = false;
  Path output;  // of the repaired model; by default the model's own file
  io::AcceptedOptions accepted;
};

struct Report {
  Path model;
  int64_t nodes = 0;
  int64_t opset = 0;
  std::vector<Target> targets;
  std::vector<Finding> findings;  // the worst first
  std::vector<Finding> fixed;
  std::vector<std::string> fixable;  // the rules among the findings that have a repair
  Path written;
  bool is_complete = true;  // false if a target's engine could not be opened
};

// Without a model, the report has only the targets.
Report lint(const Options& options);

}  // namespace assay::lint
