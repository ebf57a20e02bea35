#pragma once

#include <functional>

#include "assay/engines/engine.h"

// For compilers that want every size as a number.
namespace assay::engines {

// The model with the types of these inputs, and all that follow from them. One that is right as it is stays its file.
Model with_input_types(const Model& model, const std::map<std::string, Type>& types);

// A session that loads the model anew for each set of input shapes that it meets. It adds `findings` to its own.
std::unique_ptr<Session> for_each_shape(Model model, std::function<std::unique_ptr<Session>(const Model&)> load,
                                        std::vector<Finding> findings = {});

// Whether it is such a session, which may read the model's files again at any run.
bool loads_for_each_shape(const Session& session);

}  // namespace assay::engines
