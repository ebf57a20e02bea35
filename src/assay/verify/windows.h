#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

// Overlapping groups of the model's nodes, with what they read of constants and the quantisers around them. Any nine in
// a row lie within one, unless three of them have large weights. A window has at most two quantised layers, since each
// multiplies the near ties. They come in the order of their last nodes.
std::vector<Group> plan_windows(const Model& model, const FoldedNodes& folded = {});

// A group with the nodes next to it, so that each of its values has the writer and the readers that it has in the
// model.
Group neighbourhood_of(const Group& group, const Model& model);

// What the nodes read and write.
std::vector<const Value*> values_around(const Group& group);

}  // namespace assay::verify
