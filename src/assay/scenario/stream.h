#pragma once

#include "assay/scenario/scenario.h"

// A streaming model gets one chunk of its input in each step.
namespace assay::scenario {

// Whether each state keeps its size from step to step.
bool is_recurrent(std::span<const State> states);

// The chunks are those of each sound, or the user's samples in their order, or generated.
std::shared_ptr<Scenario> stream_scenario(const Model& model, const std::vector<State>& states,
                                          const inputs::Options& options);

}  // namespace assay::scenario
