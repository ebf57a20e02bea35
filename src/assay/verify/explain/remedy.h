#pragma once

#include "assay/verify/probe.h"

namespace assay::verify {

// How an engine can be kept from making a fault.
struct Remedy {
  engines::Variant setting;             // its option is empty if none was found
  std::vector<std::string> optimizers;  // without any one of which the fault goes away, or else without all
  bool takes_all = false;
};

// Tries each of the engine's variants on the part. `likely` is the remedy of a fault in nodes of the same kind, if
// there is one: where all that it says holds here too, nothing else is tried.
Remedy find_remedy(const VerifyContext& context, const Mismatch& mismatch, const Remedy* likely = nullptr);

}  // namespace assay::verify
