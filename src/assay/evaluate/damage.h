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
  double together = 0;         // the distance on the first example, with all the layers as the copy has them
};

// Gives the model one layer of the copy at a time. `order` has the examples to try, those that suffer most first.
DamageRanking rank_damage(const Alignment& aligned, engines::Engine& engine, const metrics::Examples& examples,
                          std::span<const size_t> order, const Distance& distance);

}  // namespace assay::evaluate
