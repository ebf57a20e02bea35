#pragma once

#include "assay/cli/json.h"
#include "assay/inspect/inspect.h"

namespace assay::cli {

Datum inspect_report(const inspect::Report& report);

}  // namespace assay::cli
