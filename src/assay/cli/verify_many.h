#pragma once

#include "assay/cli/verify.h"
#include "assay/verify/verify.h"

namespace assay::cli {

// `assay verify` with several models, or on Ray. A model that cannot be judged does not stop the others.
ExitStatus verify_many(const std::vector<Path>& models, const verify::Options& options, const cluster::Options& ray,
                       const ReportFiles& files, const Output& output);

}  // namespace assay::cli
