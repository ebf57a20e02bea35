#pragma once

#include "assay/engines/worker_process.h"

namespace assay::engines {

// An engine of which a worker has single kernels: those of `info.operators`. The reference computes the other nodes,
// rounding as the engine's profile says.
std::unique_ptr<Engine> open_kernels(std::unique_ptr<WorkerProcess> worker, Info info);

// After a run: a note on the nodes that the reference computed, if there are any.
std::optional<Finding> left_to_reference(const Engine& engine, const Model& model);

}  // namespace assay::engines
