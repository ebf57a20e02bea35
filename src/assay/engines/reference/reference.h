#pragma once

#include "assay/engines/engine.h"

namespace assay::engines {

// The reference as an engine. With a profile it rounds as such a device would. With none it computes in float64, and is
// held to the model's types, in which it gives its results.
std::unique_ptr<Engine> reference_engine(const std::string& name, const std::optional<Profile>& imitated);

}  // namespace assay::engines
