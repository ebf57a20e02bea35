#pragma once

#include "assay/verify/part.h"

namespace assay::verify {

// An engine may compute a whole activation anew from its input, although the steps in it are tapped. So this judges a
// wrong result again, from the taps a few elementwise nodes back. Reaching back through other operators would hide real
// faults. `tap_of` gives an empty tensor for a value that is not kept.
bool is_right_from_further_back(const VerifyContext& context, const Mismatch& mismatch,
                                const std::function<Tensor(const Value&)>& tap_of);

}  // namespace assay::verify
