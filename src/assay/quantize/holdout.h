#pragma once

#include "assay/quantize/data.h"

// Keeps the samples that give the reported figure apart from those that shape the model.
namespace assay::quantize {

// A sample that calibrates is not held out, whichever file it comes from.
void drop_calibrated(Data& data, std::vector<Finding>& findings);

struct Split {
  Examples steering;
  Examples holdout;  // empty if none can be spared
};

// Parts the samples into those that steer a search and those that measure its result. Where there are few, those of the
// calibration steer too, if they `can_be_scored`.
Split split_for_search(const Data& data, bool can_be_scored);

}  // namespace assay::quantize
