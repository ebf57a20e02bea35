#pragma once

#include "assay/diff/divergence.h"

// The random numbers of two models.
namespace assay::diff {

// For outputs that are the same node for node: whether the random nodes of the two models pair up one to one. Equal
// nodes with equal inputs compute the same unless they are random: a − b of two draws is not a − a.
bool random_nodes_correspond(const Model& a, const Pairs& outputs);

// Adds a value for each random draw to the feeds, the same in both models where their nodes are paired. Returns false,
// and adds nothing, unless all random nodes of one model have a partner in the other.
bool share_draws(Side& a, Side& b, const std::vector<Change>& changes);

}  // namespace assay::diff
