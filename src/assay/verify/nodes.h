#pragma once

#include "assay/verify/origins.h"

namespace assay::verify {

struct TappedRun {
  TensorMap outputs;       // the model's, as far as the engine gave them
  bool is_proven = true;   // whether each node was judged, and right
  bool has_fault = false;  // whether one was wrong
  Origins origins;
};

// Judges each node on the inputs that it really got: after each tap the reference goes on from the engine's value, so
// one run finds every fault and blames nothing downstream. The engine's fusions are judged along the way. A crash or a
// hang is thrown as a EngineFailure.
TappedRun judge_nodes(Trial& trial, const TensorMap& feeds);

}  // namespace assay::verify
