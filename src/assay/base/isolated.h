#pragma once

#include <functional>
#include <optional>
#include <string>

namespace assay {

// Calls a library that a bad model can crash, in a copy of this process. Gives the first 4000 bytes of what the call
// returns, or nothing if it crashes or throws. The call has no other effect here, and may use no threads.
std::optional<std::string> call_isolated(const std::function<std::string()>& call);

}  // namespace assay
