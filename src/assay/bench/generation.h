#pragma once

#include "assay/bench/workload.h"
#include "assay/engines/engine.h"

namespace assay::bench {

// A session whose time() makes whole generations, with the cache in the engine. Its latencies are those of the steps.
std::unique_ptr<engines::Session> timing_generations(std::unique_ptr<engines::Session> session, engines::Engine& engine,
                                                     const Model& model, const Workload& work);

}  // namespace assay::bench
