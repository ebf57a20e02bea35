#pragma once

#include <set>

#include "assay/interp/inference.h"

namespace assay::rewrite {

// The named axes of `inputs` that the model itself does not allow to be empty, because one of its Reshapes would fail.
// A rewrite may take only those to be at least 1 long.
std::set<std::string> nonempty_axes(const Model& model, interp::Types inputs);

}  // namespace assay::rewrite
