#pragma once

#include "assay/verify/remedy.h"

// From a wrong result to a finding: the evidence, what explains it, the optimiser at fault, and a reproducer.
namespace assay::verify {

// What the engine makes of a node that was wrong in the tapped run, when it is given nothing else.
enum class Alone : uint8_t { kWrong, kRight, kNotTried };

void report_node(Trial& trial, const Mismatch& mismatch, Alone alone);

// For the smallest group that is wrong without taps. A latent fault does not show in the whole model.
void report_rewrite(Trial& trial, const Culprit& culprit, bool is_latent);

// For an output of the model that is wrong though no part of it is.
void report_output(Trial& trial, const Mismatch& mismatch);

Finding lost_precision(const Group& group, const numerics::Comparison& comparison);

}  // namespace assay::verify
