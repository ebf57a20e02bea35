#pragma once

#include <vector>

#include "assay/ir/graph.h"

namespace assay {

inline constexpr int kDeepestCalls = 64;

// The attributes of a node in a function's body, with the caller's, or the defaults, in place of references.
std::vector<Attribute> bind_attributes(const Node& node, const Node& caller, const Function& function);

// The model, which must be in order, with each call of its own functions, at any depth, replaced by the function's
// body. Those nodes are labelled "caller/node". A call stays if its body would not mean the same in its place.
Model inline_functions(const Model& model);

}  // namespace assay
