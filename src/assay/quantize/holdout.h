#pragma once

#include "assay/quantize/data.h"
#include "assay/quantize/table.h"

// Keeps the samples that give the reported figure apart from those that shape the model.
namespace assay::quantize {

// A sample that calibrates is not held out, whichever file it comes from, and whether it does so now or did for the
// saved table. Nor is a second copy of one that is. `has_own_set` says that the user gave the held-out samples apart.
void drop_calibrated(Data& data, const Table& saved, bool has_own_set, std::vector<Finding>& findings);

struct Split {
  Examples steering;
  Examples holdout;  // empty if none can be spared
};

// Parts the samples into those that steer a search and those that measure its result. Where there are few, those of the
// calibration steer too, if they `can_be_scored`.
Split split_for_search(const Data& data, bool can_be_scored);

}  // namespace assay::quantize
