#pragma once

#include "assay/rewrite/result.h"

namespace assay::rewrite {

// `assay optimize`
struct Options {
  Path model;
  Path output;                         // by default NAME.optimized.onnx in this folder
  inputs::Options inputs;              // --shape also fixes the new model's axes
  std::vector<std::string> constants;  // see inputs::parse_constants()
  std::vector<std::string> targets;
  std::vector<std::string> only, skipped;  // rules, alone or joined by commas
  double fold_limit = 1;                   // in MiB
  bool skips_verify = false;
};

Result optimize(const Options& options);

// Whether the opset has the operator for that type, and each of the targets too.
Patch::Allows allowed_by(int64_t opset, const std::vector<std::string>& targets = {});

// The rules in `only`, or all if that is empty, minus those in `skipped`. Throws for an unknown name.
std::vector<Pass> rules_named(const std::vector<std::string>& only, const std::vector<std::string>& skipped = {});

}  // namespace assay::rewrite
