#pragma once

#include <optional>
#include <vector>

#include "assay/engines/descriptor.h"

namespace assay::engines {

// What a command needs of an engine. With no device, some can still build a model, and their runs then give no tensors.
enum class Need : uint8_t { kRunning, kBuilding };

// Throws an EngineFailure if the engine cannot be had here, and a plain Error for a name or an option that is unknown.
std::unique_ptr<Engine> open(const Spec& spec, const TimeLimits& limits, Need need = Need::kRunning);

// For an engine that has built a model and cannot run it.
Finding nothing_ran(const Info& engine);

struct Status {
  std::string name;
  std::string summary;
  std::optional<Info> info;  // none if it cannot be had here
  std::string problem;       // why not
  std::string help;          // how to get it, or another version of it
  std::vector<Status> additions;
};

// `assay engines`: starts each of `spec_strings`, or else each engine of this build, to see whether it works.
std::vector<Status> survey(const std::vector<std::string>& spec_strings, const TimeLimits& limits);

}  // namespace assay::engines
