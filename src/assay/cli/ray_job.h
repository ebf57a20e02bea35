#pragma once

#include <span>

#include "assay/cli/command.h"

namespace assay::cli {

// A task that calls `command` with the values that these arguments hold now. Each argument's role says which files
// travel with it, and whether it stays on this machine.
cluster::Job job_of(const std::string& command, std::span<const Argument> arguments);

}  // namespace assay::cli
