#pragma once

#include "assay/repair/editor.h"
#include "assay/repair/pattern.h"
#include "assay/repair/trials.h"

namespace assay::repair {

struct PlacesAtRisk {
  std::vector<Pattern::Place> places;
  int64_t spared = 0;  // layers that have the pattern, and were found right on inputs of assay's own
};

// The places of a model that have a fault's pattern, and may have the fault on some inputs. Those whose first node is
// among `shown` surely do.
PlacesAtRisk places_at_risk(Editor& editor, const Pattern& pattern, const Fault& fault,
                            const std::set<std::string>& shown, TrialEngine& engine);

// The same fault in related operators that the model has, such as Min for Max, as far as the engine shows it there.
std::vector<Fault> related_faults(const Fault& fault, const Model& model, TrialEngine& engine);

}  // namespace assay::repair
