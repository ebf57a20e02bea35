#pragma once

#include "assay/base/finding.h"
#include "assay/base/verdict.h"
#include "assay/diff/trace.h"

// Compares an exported model with the PyTorch program that it came from. `assay.export` runs that program first.
namespace assay::diff {

struct ExportOptions {
  Path model;
  Path inputs, outputs;  // the program's, by the model's names
  Trace trace;           // if there is one, a difference is located
};

struct ExportReport {
  Verdict verdict = Verdict::kIncomplete;  // kOk: the same
  std::vector<Finding> findings;
  double largest_error = 0;  // of an output, relative to its root mean square
};

ExportReport check_export(const ExportOptions& options);

}  // namespace assay::diff
