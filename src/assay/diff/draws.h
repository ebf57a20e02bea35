#pragma once

#include "assay/diff/divergence.h"

// The random numbers of two models.
namespace assay::diff {

// For outputs that are the same node for node. Equal nodes with equal inputs compute the same, unless they draw random
// numbers: a − b of two draws is not a − a. So each random node of one model must stand for just one of the other.
bool draw_alike(const Model& a, const Pairs& outputs);

// Adds a value for each random draw to the feeds, the same in both models where their nodes are paired. False, with
// nothing added, if the models' random nodes differ in more than that one has further ones.
bool share_draws(Side& a, Side& b, const std::vector<Change>& changes);

}  // namespace assay::diff
