#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "assay/base/rules.h"

namespace assay {

enum class Severity : uint8_t { kNote, kWarning, kError };

std::string_view name_of(Severity severity);

// A hypothesis that fits a wrong result.
struct Explanation {
  std::string kind;  // "gain"
  std::string text;
};

// What a fault does to one of the model's outputs.
struct Effect {
  std::string output;
  double change = 0;    // the largest; infinite if values stop being finite
  double rounding = 0;  // the most that rounding explains in that output
  std::string text;
  double share = 0;  // the change as a root mean square, over that of the output
};

// Where a node comes from in the PyTorch program. What the file does not say is empty.
struct Source {
  std::string node;
  std::string module;
  std::string file;
  int64_t line = 0;
};

// Where in a tensor its wrong values lie. An axis is cut into at most 64 equal bins, and each bin is a digit: 0 if all
// its values are right, and up to 9 for the highest share of wrong ones along that axis, or in the plane.
struct ErrorMap {
  std::vector<int64_t> shape;
  std::vector<std::string> axes;
  std::vector<std::string> plane;  // over the last two axes, by rows
};

// One thing that a command has to tell.
struct Finding {
  Rule rule = Rule::kNone;
  Severity severity = Severity::kError;
  std::vector<std::string> nodes;
  std::string tensor;  // the one that it is about, if any
  std::string message;
  std::vector<std::string> details;  // the evidence, a line each
  std::string help;
  std::vector<Source> sources;
  bool is_one_of_outputs = false;  // The nodes have other outputs than `tensor`, which may have findings of their own.
  bool is_accepted = false;        // by the user, which has made it a note
  // Findings of one rule with the same text here are reported as one. If it is empty, the finding stands alone.
  std::string cause;
  // The largest share by which an output changes. What was not measured ranks just above what changes nothing.
  double impact = 1e-300;

  // For wrong results.
  std::vector<Explanation> explanations;
  std::vector<Effect> effects;
  ErrorMap map;
  std::vector<std::string> optimizers;  // the engine's, without any one of which the fault goes away
  std::string workaround;               // the engine, spelt with a setting that avoids the fault
  std::string reproducer;               // a folder
  std::string reproducer_content;       // "a 2-node model that shows it"
};

bool has_errors(std::span<const Finding> findings);

// Keeps the first of findings that say the same, as those of several samples may.
void remove_repeats(std::vector<Finding>& findings);

// Puts the gravest findings first, and among equals those of the most impact. Then the first finding of each cause
// takes in the nodes of the others.
void rank_and_merge(std::vector<Finding>& findings);

}  // namespace assay
