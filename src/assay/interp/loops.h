#pragma once

#include "assay/ir/graph.h"

namespace assay::interp {

// Refuses a model with a loop whose rounds the file fixes past the limit. An engine would seem to hang in it.
void require_loops_that_end(const Model& model);

}  // namespace assay::interp
