#pragma once

#include "assay/verify/part.h"

// A group that is cut out may be wrong in another way than it is among its neighbours, since the engine then fuses it
// otherwise. These tell the two apart: the reference computes the larger part with the smaller one's wrong value put
// in.
namespace assay::verify {

// Whether that accounts for much of what is wrong in `outer`.
bool accounts_for(const Mismatch& inner, const Mismatch& outer);

// Whether the engine's results for a part around the group are clearly nearer to the right ones than to those.
bool is_absent_from(const Mismatch& inner, const Part& outer, const std::vector<Tensor>& results);

}  // namespace assay::verify
