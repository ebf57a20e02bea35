#pragma once

#include "assay/ir/group.h"

namespace assay::inputs {

// Whether the values of its input decide how many go on.
bool routes_data(const Node& node);

// A size of the inputs that puts these nodes to work where small ones do not: one past the largest window, crop or
// count that they hold, or enough rows to fill each route that the data chooses. 0 if they need none.
int64_t size_that_reaches(const Model& model, const Group& nodes);

}  // namespace assay::inputs
