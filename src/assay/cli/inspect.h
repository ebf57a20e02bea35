#pragma once

#include "assay/cli/json.h"
#include "assay/inspect/inspect.h"

namespace assay::cli {

Json to_json(const inspect::Report& report);

}  // namespace assay::cli
