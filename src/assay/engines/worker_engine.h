#pragma once

#include "assay/engines/engine.h"

namespace assay::engines {

// An engine that assay-worker hosts. It loads the first of `libraries` that it can. `install_help` says how to get one,
// and `python` is as in Info.
std::unique_ptr<Engine> open_in_worker(const Spec& spec, const std::vector<std::string>& libraries,
                                       const TimeLimits& limits, const std::string& install_help,
                                       const std::string& python);

}  // namespace assay::engines
