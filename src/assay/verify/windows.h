#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

// Overlapping groups of the model's nodes, such that any nine in a row lie within one, with what they read of constants
// and the quantisers around them. A window has at most two quantised layers, since each multiplies the near ties.
// They come in the order of their last nodes.
std::vector<Group> plan_windows(const Model& model);

// A group with the nodes next to it, so that each of its values has the writer and the readers that it has in the
// model.
Group neighbourhood_of(const Group& group, const Model& model);

}  // namespace assay::verify
