#pragma once

#include "assay/cli/command.h"

namespace assay::cli {

// Notes each file that the arguments name as one to read, those in an engine's options too.
void note_inputs(const Command& command);

// Claims each file that a flag writes or updates, but for those that the command claims itself. See io/outputs.h.
void claim_outputs(const Command& command);

// Whether the JSON of an error may go to this file, though the call may have ended before all its inputs were known.
bool can_take_error(const Path& json_file);

}  // namespace assay::cli
