#pragma once

#include <span>
#include <string>

#include "assay/cli/command.h"

namespace assay::cli {

// What may stand for the last of the words after `assay`, a line each, with a tab before its description. Nothing
// means a file. The shells' scripts get this from `assay --complete WORD...`.
std::string completions(std::span<const Command> commands, std::span<const std::string> words);

// "-o" and "--output". None for a positional argument.
std::vector<std::string> flags_of(const Argument& argument);

// The argument that this word is a flag of, if a value follows it; else null.
const Argument* value_flag(const Command& command, const std::string& word);

}  // namespace assay::cli
