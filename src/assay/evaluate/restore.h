#pragma once

#include "assay/metrics/budget.h"
#include "assay/repair/repair.h"

namespace assay::evaluate {

// `assay repair COPY --like MODEL`: gives the copy the fewest of the model's own layers with which it meets the budget.
repair::Report restore(const repair::Options& options, const Path& like, metrics::QualityOptions quality);

}  // namespace assay::evaluate
