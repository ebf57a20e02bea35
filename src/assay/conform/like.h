#pragma once

#include <set>

#include "assay/conform/recipe.h"
#include "assay/inputs/options.h"

namespace assay::conform {

// A recipe for each operator of a model, and for each chain of operators that an engine may fuse. Its cases are the
// model's own nodes, with their weights and shapes, on other values.
// `left_out` gets the operators that have no cases: the random ones, and those in a type that has no edge values.
std::vector<Recipe> recipes_like(const Path& path, const inputs::Options& inputs, std::set<std::string>& left_out);

}  // namespace assay::conform
