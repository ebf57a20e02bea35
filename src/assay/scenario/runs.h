#pragma once

#include "assay/engines/engine.h"

// What runs the steps of a scenario.
namespace assay::scenario {

// Gives a model's outputs. It may keep those that are `carried`, as engines::Session::run_carrying() does.
using Run = std::function<std::vector<Tensor>(const Model&, const TensorMap&, std::span<const engines::Carry> carried)>;

// For a command with no engine of its own, and for the encoder before a decoder. A small model runs on the reference.
// Any other runs on the default engine, unless that fails on it. Models stay loaded for as long as this lives.
Run usual_run();

// The session runs its own model, and usual_run() any other.
Run run_on(engines::Session& session, const Model& model);

// Whether steps take too long on the engine, which then only gets those that are judged.
bool is_slow_to_step(const engines::Info& engine);

}  // namespace assay::scenario
