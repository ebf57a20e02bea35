#pragma once

#include "assay/verify/group_tester.h"

namespace assay::verify {

// Whether a group still fails in the way that is being traced. If so, it gives those of the nodes that the failure can
// depend on, which are tried next.
using StillFails = std::function<std::optional<Group>(const Group&)>;

// A group that fails, and from which no node can be taken without losing that. `suspects` are the first to be tried.
// It needs only a yes or a no, so it serves for any kind of failure.
Group shrink(Group nodes, const Group& suspects, const StillFails& still_fails);

// The same fault in the fewest nodes.
Mismatch shrink(const GroupTester& tester, Mismatch mismatch);

}  // namespace assay::verify
