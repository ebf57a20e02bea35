#pragma once

#include "assay/scenario/scenario.h"

namespace assay::verify {

// Checks the model itself: steps over the cache must give what one prefill of the same tokens gives. That is tried on
// the transcript, past the model's window, in a batch and with a step of several tokens. If they agree on the engine
// that made the transcript, that is enough. If not, the reference decides.
std::optional<Finding> compare_steps_with_prefill(const scenario::Decoder& decoder,
                                                  const scenario::Transcript& transcript, const scenario::Run& run);

// The same for any model, on its first text. None if it is no decoder.
std::optional<Finding> compare_steps_with_prefill(const Model& model, const inputs::Options& options,
                                                  const scenario::Run& run);

}  // namespace assay::verify
