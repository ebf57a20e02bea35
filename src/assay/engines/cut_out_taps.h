#pragma once

#include <unordered_set>

#include "assay/engines/taps.h"

namespace assay::engines {

// Runs the model as a series of cut-outs, each with all its tensors as outputs and fed with the engine's own values
// from those before. So memory follows the runner's budgets, and not the model's size. The engine works ahead of the
// caller.
//
// Where `feeds` holds a draw for a random node, that is its tap and what later nodes get, so that this run can be
// compared with the one that drew it.
std::unique_ptr<TapSource> tap_in_cut_outs(Runner& runner, const Model& model, TensorMap feeds,
                                           const std::unordered_set<std::string>& wanted, const TapOptions& options);

}  // namespace assay::engines
