#pragma once

#include "assay/engines/engine.h"

// How a user declares an engine's precision.
namespace assay::engines {

// A name such as fp16, or a TOML file. docs/devices.md describes the format.
Profile load_profile(const std::string& name_or_path);

// From the options precision, accumulator and ftz, which it removes.
Profile take_precision(Spec& spec);

}  // namespace assay::engines
