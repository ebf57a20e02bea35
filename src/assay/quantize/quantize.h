#pragma once

#include "assay/bench/row.h"
#include "assay/engines/descriptor.h"
#include "assay/metrics/judge.h"
#include "assay/quantize/histogram.h"
#include "assay/quantize/layers.h"
#include "assay/quantize/target.h"
#include "assay/verify/report.h"

// `assay quantize`
namespace assay::quantize {

struct Options {
  Path model;
  Path output;  // by default NAME.int8.onnx in this folder
  metrics::QualityOptions quality;
  std::string target = engines::default_engine().name;
  std::string engine;  // by default the target's
  engines::TimeLimits limits;

  std::string mode = "auto", method = "auto", reduces_range = "auto";
  double percentile = 99.99;
  uint64_t block = 0;  // 0 for the target's
  std::vector<std::string> excluded;
  bool skips_equalizing = false, skips_bias_correction = false;
  bool ranks = false;  // Ranks the layers by sensitivity even if none has to stay in float.
  bool skips_checks = false;

  Path table, tensorrt_cache;
};

struct Sensitive {
  std::string node, op;
  double distortion = 0;
};

struct Report {
  Path model;
  std::string target, spec;
  engines::Info engine;
  Mode mode = Mode::kStatic;
  std::optional<Method> method;
  bool has_seven_bits = false;

  int64_t calibration_samples = 0;
  bool is_table_reused = false;
  double calibration_seconds = 0, seconds = 0;

  Metric metric = Metric::kCosine;
  std::string metric_name;  // as a task calls it, if there is one
  double budget = 0;
  Accuracy accuracy;
  bool is_held_out = true;     // whether its samples neither calibrated nor steered the search
  bool is_own_text = false;    // whether a language model wrote them
  int64_t search_samples = 0;  // how many samples chose the nodes that stay in float
  bool meets_budget = false;
  Accuracy plain;  // with nothing kept in float for accuracy

  std::vector<std::string> quantized, equalized;
  std::vector<std::string> with_8_bits;  // those of them that 4 bits do not suit
  std::vector<Kept> kept;
  std::vector<Sensitive> sensitive;  // the most sensitive first

  int64_t bytes_before = 0, bytes_after = 0;
  std::vector<bench::Row> timed;  // the float model and the new one, if the engine is the target
  std::optional<Verdict> verdict;
  std::vector<Path> written;  // the model first
  std::vector<Finding> findings;

  [[nodiscard]] bool quantizes_inputs() const { return mode == Mode::kStatic || mode == Mode::kDynamic; }
};

Report quantize(const Options& options);

// Adds a finding if the accuracy misses its budget, is uncertain, or was not measured on held-out samples.
void explain_accuracy(Report& report);

// Tries the file that was written on its engine: what ran on integers, how fast, and whether it is computed right.
void check_result(const Options& options, const Model& source, const TensorMap& feeds, Report& report);

}  // namespace assay::quantize
