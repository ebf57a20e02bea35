#pragma once

#include <map>
#include <string>
#include <vector>

#include "assay/base/verdict.h"
#include "assay/engines/engine.h"

namespace assay::verify {

// From best to worst.
enum class Deployed : uint8_t { kSameAsTapped, kWithinRounding, kRightInParts, kNotJudged, kWrong };

struct Unjudged {
  std::string name;  // of a node or an output
  std::string reason;
};

// One engine's results.
struct Run {
  std::string spec_string;  // as the user gave the engine
  engines::Info engine;
  Verdict verdict = Verdict::kIncomplete;
  std::vector<Finding> findings;

  int64_t nodes_judged = 0;
  std::vector<Unjudged> unjudged_nodes;
  std::vector<Unjudged> exempt_nodes;        // trusted, dead, or computed by the reference in the engine's place
  std::vector<std::string> exercised_nodes;  // judged on values of assay's own

  // Groups of nodes that the engine was free to fuse, over all samples.
  int64_t groups_judged = 0, groups_unjudged = 0;

  // Whether an engine with no device has built the whole model.
  bool was_only_built = false;

  // Whether all that was left unjudged is in the file of accepted findings.
  bool is_excused = false;

  // The node that came closest to its bar without passing it, if any was inexact.
  std::string closest_node;
  double closest_score = 0;

  // Of each node whose result was seen, in the model's order: its worst value's distance, in standard deviations.
  std::vector<std::pair<std::string, double>> scores;

  Deployed deployed = Deployed::kNotJudged;
  std::vector<Unjudged> unjudged_outputs;

  double seconds = 0;
};

struct Report {
  Path model;
  int64_t nodes = 0;
  std::vector<std::string> samples;
  std::map<std::string, Type> inputs;  // of the first sample
  std::vector<std::string> states;     // those of them that a scenario carries
  bool is_generated = false;           // whether that one was
  std::vector<Run> runs;
  std::vector<Finding> notes;  // on no engine in particular
};

}  // namespace assay::verify
