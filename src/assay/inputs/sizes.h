#pragma once

#include <map>
#include <string>

#include "assay/ir/graph.h"

namespace assay::inputs {

// Gives each dynamic axis of the inputs a small size with which the model's shapes agree.
std::map<std::string, Type> choose_sizes(const Model& model, const std::map<std::string, Type>& types);

}  // namespace assay::inputs
