#pragma once

#include "assay/repair/editor.h"
#include "assay/repair/pattern.h"
#include "assay/repair/trials.h"

namespace assay::repair {

// The places of a model that have a fault's pattern, and may have the fault on some inputs. Those whose first node is
// among `shown` surely do.
std::vector<Pattern::Place> places_at_risk(const Editor& editor, const Pattern& pattern, const Fault& fault,
                                           const std::set<std::string>& shown, TrialEngine& engine);

}  // namespace assay::repair
