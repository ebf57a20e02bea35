#pragma once

#include "assay/cli/json.h"
#include "assay/quantize/quantize.h"

namespace assay::cli {

inline double p50_of(const bench::Row& row) { return figure_of(row, bench::Metric::kP50).value; }

Datum quantize_report(const quantize::Report& report);

}  // namespace assay::cli
