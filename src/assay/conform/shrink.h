#pragma once

#include "assay/conform/case_runner.h"
#include "assay/conform/recipe.h"

namespace assay::conform {

// A simpler case that fails in the same way: without its edge values if it can be, with fewer attributes, smaller
// shapes, and ones for the values that do not matter.
Result shrink(CaseRunner& case_runner, const Recipe& recipe, Result failure);

}  // namespace assay::conform
