#pragma once

#include "assay/advise/advise.h"

namespace assay::advise {

// What may still make an engine right, where it is wrong on a model or fails on it.
struct Rescue {
  std::string workaround;  // the engine with a setting that avoids the first fault
  std::optional<Model> repaired;
};

Rescue rescue_for(const bench::Row& row);

}  // namespace assay::advise
