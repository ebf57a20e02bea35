#pragma once

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/rewrite/result.h"

// The report on a model that was rewritten, for `optimize` and `convert`.
namespace assay::cli {

// What the rewrites did. `written` and `findings` are not among these.
Keys rewrite_keys(const rewrite::Result& result);
void print(const rewrite::Result& result);
ExitStatus status_of(const rewrite::Result& result);

}  // namespace assay::cli
