#pragma once

#include "assay/cli/json.h"
#include "assay/compare/compare.h"

namespace assay::cli {

double share_of_outliers(const compare::Report::Pair& pair);

Datum compare_report(const compare::Report& report);

}  // namespace assay::cli
