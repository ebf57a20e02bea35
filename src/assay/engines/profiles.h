#pragma once

#include "assay/engines/engine.h"

// How a user declares an engine's precision.
namespace assay::engines {

// A name such as fp16, or a TOML file. docs/reference/devices.md describes the format.
Profile load_profile(const std::string& name_or_path);

// From the options precision, accumulator and ftz, which it removes.
Profile take_precision(Spec& spec);

// The option that holds another engine to what this one is held to: "profile=bfloat16". Where that takes more than one,
// as for `sim`, only `sim` and `dump` understand them.
std::string precision_options(const Spec& spec, const Info& info);

}  // namespace assay::engines
