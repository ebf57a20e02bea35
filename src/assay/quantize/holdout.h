#pragma once

#include "assay/metrics/data.h"
#include "assay/quantize/table.h"

// Keeps the samples that give the reported figure apart from those that shape the model.
namespace assay::quantize {

// Removes from the held-out set each duplicate, and each sample that calibrates, whether in this run or for the saved
// table. `has_own_set` says that the user gave a separate held-out set.
void drop_calibrated(Data& data, const Table& saved, bool has_own_set, std::vector<Finding>& findings);

}  // namespace assay::quantize
