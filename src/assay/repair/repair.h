#pragma once

#include "assay/metrics/judge.h"
#include "assay/rewrite/result.h"
#include "assay/verify/report.h"

// `assay repair`
namespace assay::repair {

struct Options {
  Path model;
  Path output;                       // by default NAME.repaired.onnx in this folder
  std::vector<std::string> engines;  // by default ort, unless there are targets
  std::vector<std::string> targets;
  std::vector<std::string> trusted;
  inputs::Options inputs;
  engines::TimeLimits limits;
  bool writes_partial = false;
};

struct Repair {
  std::vector<std::string> rules;
  std::string engine;  // or the target, as the user gave it
  std::vector<std::string> nodes;
  int64_t places = 0;
  int64_t spared = 0;  // as in PlacesAtRisk
  std::string text;    // what was changed
  std::string reason;  // what was wrong
};

// The seconds of one run of the whole model. 0 if it could not be timed.
struct Cost {
  std::string engine;
  double before = 0, after = 0;
};

// What a copy loses against its original, before and after layers were restored.
struct Restoration {
  metrics::Accuracy before, after;
  bool is_held_out = false;  // whether these samples did not steer the search
};

struct Report {
  Path model;
  Verdict verdict = Verdict::kIncomplete;
  std::vector<Repair> repairs;
  std::vector<verify::Run> runs;     // of `verify` on the result, without their findings
  std::vector<std::string> targets;  // their titles
  std::string other_sample;          // the sample of those runs that steered no repair, if there was one
  std::vector<Cost> costs;
  std::optional<Restoration> restoration;  // with --like
  rewrite::Result result;                  // with all findings
  double seconds = 0;
};

Report repair(const Options& options);

// Where the result goes if the user names no file.
inline Path usual_output(const Path& model) { return model.stem().string() + ".repaired.onnx"; }

// Whether a run of `verify` has found what `repair` may mend.
bool may_help(const verify::Run& run);

// The same as repair() for a model in memory, which must be in order. Nothing is timed or written. None unless all is
// repaired.
std::optional<Model> repaired(const Options& options, const Model& model, Report& report);

}  // namespace assay::repair
