#pragma once

#include "assay/scenario/scenario.h"

namespace assay::verify {

// Checks the model itself: steps over the cache must give what one prefill of the same tokens gives. If they do on the
// engine that made the transcript, that is enough. If not, the reference decides.
std::optional<Finding> compare_steps_with_prefill(const scenario::Decoder& decoder,
                                                  const scenario::Transcript& transcript, const scenario::Run& run);

}  // namespace assay::verify
