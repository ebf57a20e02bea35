#pragma once

#include <span>

#include "assay/cli/command.h"

namespace assay::cli {

// Fills the targets of the command that is called, and gives that. None if the call was for help or for the version,
// which is then printed. Throws a bad input.
const Command* parse_arguments(std::span<const Command> commands, int argc, char** argv);

}  // namespace assay::cli
