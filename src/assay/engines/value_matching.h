#pragma once

#include "assay/engines/readings.h"
#include "assay/ir/graph.h"

// Finds out which of the model's tensors each saved one is, by their values. docs/reference/devices.md has the rules.
namespace assay::engines {

struct Candidate {
  std::string name;
  SavedTensor saved;
  const Value* value = nullptr;  // if its name or a mapping says which it is, so that only its form is open
};

struct Match {
  size_t candidate = 0;
  Reading reading;
  Type type;
};

struct Matches {
  std::unordered_map<const Value*, Match> found;
  std::map<size_t, std::string> doubts;  // for a candidate that is like a tensor and was not matched, the reason
};

// The model must be in order.
Matches match_by_values(const Model& model, const TensorMap& feeds, const std::vector<Candidate>& candidates);

}  // namespace assay::engines
