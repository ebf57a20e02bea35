#pragma once

#include "assay/quantize/data.h"
#include "assay/quantize/table.h"

// Keeps the samples that give the reported figure apart from those that shape the model.
namespace assay::quantize {

// Removes from the held-out set each duplicate, and each sample that calibrates, whether in this run or for the saved
// table. `has_own_set` says that the user gave a separate held-out set.
void drop_calibrated(Data& data, const Table& saved, bool has_own_set, std::vector<Finding>& findings);

struct Split {
  Examples steering;
  Examples holdout;  // empty if none can be spared
};

// Splits the held-out samples into those that steer a search and those that measure its result. If there are few, the
// calibration samples steer too, provided that they `can_be_scored`.
Split split_for_search(const Data& data, bool can_be_scored);

}  // namespace assay::quantize
