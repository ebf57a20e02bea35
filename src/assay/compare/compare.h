#pragma once

#include "assay/base/finding.h"
#include "assay/base/verdict.h"
#include "assay/compare/metrics.h"
#include "assay/inputs/options.h"
#include "assay/io/accepted.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/graph.h"

// `assay compare`
namespace assay::compare {

struct Options {
  Path a, b;         // A has the expected values
  std::string mode;  // strict, loose, statistical or auto; empty for auto with a model, and else loose
  std::optional<double> rtol, atol;
  Path model;
  uint64_t top_k = 5;
  bool ignores_types = false;
  io::AcceptedOptions accepted;
  inputs::Options inputs;  // how a picture in A is to be prepared
};

struct Report {
  struct Pair {
    std::string name;
    Type a, b;
    std::string mode;  // as above, but never auto; or "custom", or "exact" for what is no float
    Tolerance tolerance;
    std::optional<Metrics> metrics;  // none if the shapes differ
    bool agrees = false;
  };

  // How a tensor was made from a picture. The texts are spelt as the flags take them.
  struct Preprocessing {
    std::string resize, pad;
    std::string order;  // "rgb", "bgr", "grey" or "unknown"
    std::string orientation;
    bool channels_last = false;
    std::vector<double> range;
    std::string mean, deviation;
    std::string flags;
    std::vector<std::string> lines;  // all of it in words
  };

  Path a, b;
  Verdict verdict = Verdict::kIncomplete;  // kOk if all the tensors agree
  std::vector<Pair> pairs;
  std::optional<Preprocessing> preprocessing;
  std::string expectation;  // what that was compared with: "the flags", or a file; empty for nothing
  std::vector<Finding> findings;
};

Report compare(const Options& options);

// Compares tensors that are already in memory. `model` is the model that produced them.
Report compare(const Options& options, const Model& model, const io::TensorSet& a, const io::TensorSet& b);

}  // namespace assay::compare
