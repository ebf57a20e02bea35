#pragma once

#include "assay/engines/taps.h"
#include "assay/verify/detect/origins.h"
#include "assay/verify/detect/rounding_losses.h"

namespace assay::verify {

struct TappedRun {
  TensorMap outputs;       // the model's, as far as the engine gave them
  bool is_proven = true;   // whether each node was judged, and right
  bool has_fault = false;  // whether one was wrong
  Origins origins;
  RoundingLosses losses;
  TensorMap open_variances;  // of the outputs whose operator leaves some elements open, such as a cache's unused rows

  // Gives those elements the values that they have in this run, since any value is right there.
  void settle_open_elements(TensorMap& other_outputs) const;
};

// Has the engine start on the taps of a sample. It leaves out the nodes that it is known to fail on.
std::unique_ptr<engines::TapSource> start_taps(const VerifyContext& context, const Evidence& evidence,
                                               const TensorMap& feeds);

// Judges each node on the inputs that it really got: after each tap the reference goes on from the engine's value, so
// one run finds every fault and blames nothing downstream. The engine's fusions are judged along the way.
// `deployed_on_cpu` has the labels of the nodes that the engine's device leaves to the CPU in the whole model.
TappedRun judge_nodes(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds,
                      engines::TapSource& taps, const std::set<std::string>& deployed_on_cpu = {});

}  // namespace assay::verify
