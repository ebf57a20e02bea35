#pragma once

#include "assay/base/finding.h"
#include "assay/base/verdict.h"
#include "assay/diff/structure.h"
#include "assay/inputs/options.h"
#include "assay/io/accepted.h"

// `assay diff`
namespace assay::diff {

struct Options {
  Path a, b;
  inputs::Options inputs;          // for A, and B gets the same
  Path reproducers = "assay-out";  // empty for none
  io::AcceptedOptions accepted;
};

struct Report {
  Path a, b;
  int64_t nodes_a = 0, nodes_b = 0;
  std::vector<std::string> samples;
  Verdict verdict = Verdict::kIncomplete;  // kOk: the same
  bool is_identical = false;               // apart from names, so that nothing had to run
  bool is_excused = false;                 // all that was not compared is accepted
  std::vector<Finding> findings;
  std::vector<Change> changes;
  double seconds = 0;
};

Report diff(const Options& options);

// Compares two models that are already loaded and topologically sorted.
Report diff(const Options& options, const Model& a, const Model& b);

}  // namespace assay::diff
