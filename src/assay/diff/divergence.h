#pragma once

#include <unordered_map>

#include "assay/base/text.h"
#include "assay/diff/structure.h"
#include "assay/ir/group.h"
#include "assay/ops/estimate.h"

namespace assay::diff {

// A model with its inputs.
struct Side {
  const Model& model;
  TensorMap feeds;
};

// A point where two models first compute different values from matching inputs.
struct Divergence {
  Group nodes;     // of A, from the last tensors that B has too
  Group suspects;  // see Suspects::behind()
  const Value* value = nullptr;
  Estimate in_a;
  TensorMap inputs;  // of those nodes

  // The nodes and the value that correspond in B, if they could be identified.
  Group other_nodes;
  const Value* other = nullptr;
  Tensor in_b;
  std::unordered_map<const Value*, std::string> shared;  // B's values that are among `inputs`, under which name

  double impact = 1;  // see Finding::impact
};

// Tensors are matched by their values, so neither names nor structure need agree. After each divergence A continues
// from B's value, so that later ones are found too and nothing downstream is blamed. `outputs` are those that differ.
// Unless `is_sure` that they do, only differences far beyond rounding count.
std::vector<Divergence> find_divergences(const Side& a, const Side& b, const Structure& structure, const Pairs& outputs,
                                         size_t most, bool is_sure);

}  // namespace assay::diff
