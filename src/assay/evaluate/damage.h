#pragma once

#include "assay/evaluate/causes.h"
#include "assay/metrics/data.h"

namespace assay::evaluate {

struct Damage {
  size_t layer = 0;                // among the alignment's
  std::vector<std::string> nodes;  // as the model calls them
  std::string op;
  double share = 0;                    // of what all the layers do, each alone
  std::optional<Diagnosis> diagnosis;  // of the worst few
};

// How far the outputs on the example with that number are from the model's, as a square.
using Distance = std::function<double(size_t example, const std::vector<Tensor>& outputs)>;

struct DamageRanking {
  std::vector<Damage> layers;  // the worst first
  // What all of them do together, as a share of what the copy does on its engine. It is taken on the worst example.
  double explained = 0;
};

// Gives the model one layer of the copy at a time. `moved` has the copy's own distance on each of the first examples.
DamageRanking rank_damage(const Alignment& aligned, engines::Engine& engine, const metrics::Examples& examples,
                          const std::vector<double>& moved, const Distance& distance);

// The example on which a copy is aligned: the one that it moves least, so that its tensors are still like the model's.
size_t least_moved(const std::vector<double>& moved);

}  // namespace assay::evaluate
