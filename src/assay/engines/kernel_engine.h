#pragma once

#include "assay/engines/worker_process.h"

namespace assay::engines {

// An engine of which a worker has single kernels: those of `info.operators`. The reference computes the other nodes,
// rounding as the engine's profile says.
std::unique_ptr<Engine> open_kernels(std::unique_ptr<WorkerProcess> worker, Info info);

}  // namespace assay::engines
