#pragma once

#include "assay/verify/detect/nodes.h"

namespace assay::verify {

// Judges the dump of a chip that computes a float model in 8 bits, against the noise that its quantisation must make.
// None if the dump is not of that kind: the user has declared its precision, or it is right to half a step.
std::optional<TappedRun> judge_quantized_dump(const VerifyContext& context, Evidence& evidence, const TensorMap& feeds,
                                              engines::TapSource& taps);

}  // namespace assay::verify
