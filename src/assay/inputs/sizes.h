#pragma once

#include <map>
#include <string>

#include "assay/ir/graph.h"

namespace assay::inputs {

// Tells whether the model runs on inputs of these types, where its shapes do not show that.
using RunsOn = std::function<bool(const std::map<std::string, Type>&)>;

// Gives each dynamic axis of the inputs a small size with which the model's shapes agree.
std::map<std::string, Type> choose_sizes(const Model& model, const std::map<std::string, Type>& types,
                                         const RunsOn& runs_on = nullptr);

// Other sizes than those, for as many dynamic axes as allow it. None if no axis does.
std::optional<std::map<std::string, Type>> choose_second_sizes(const Model& model,
                                                               const std::map<std::string, Type>& types,
                                                               const RunsOn& runs_on);

// The first sizes, with the sequence axes at `size`, or else the batch. None if the model does not run so, or would
// need more arithmetic operations than `most_work`.
std::optional<std::map<std::string, Type>> choose_large_sizes(const Model& model,
                                                              const std::map<std::string, Type>& types, int64_t size,
                                                              double most_work, const RunsOn& runs_on);

// Gives each input whose rank is left open one with which the model's shapes agree, if there is one.
std::map<std::string, Type> with_ranks(const Model& model, const std::map<std::string, Type>& types);

}  // namespace assay::inputs
