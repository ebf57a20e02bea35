#pragma once

#include <functional>

#include "assay/engines/engine.h"

namespace assay::engines {

// Calls `move` for each of the user's own files that the options name, such as a plugin or a profile, and spells the
// engine with the paths that it gives. An engine's installation is no such file.
std::string with_own_files(const std::string& spec_string,
                           const std::function<std::string(const std::string& key, const Path& file)>& move);

}  // namespace assay::engines
