#pragma once

#include "assay/verify/probe.h"

namespace assay::verify {

// How an engine can be kept from making a fault.
struct Remedy {
  engines::Variant setting;             // its option is empty if none was found
  std::vector<std::string> optimizers;  // without any one of which the fault goes away, or else without all
  bool takes_all = false;
};

struct Culprit {
  Mismatch mismatch;
  Remedy remedy;
};

// Tries each of the engine's variants on the part.
Remedy find_remedy(Trial& trial, const Prober& prober, const Mismatch& mismatch);

// The smallest group that shows the same fault, and its remedy.
Culprit locate(Trial& trial, const Prober& prober, const Mismatch& found);

}  // namespace assay::verify
