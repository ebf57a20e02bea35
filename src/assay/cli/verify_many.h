#pragma once

#include "assay/cli/verify.h"
#include "assay/verify/verify.h"

namespace assay::cli {

struct RayTasks {
  cluster::Options options;
  std::function<cluster::Job(const verify::Options&)> job_for;
};

// Joins the reports on single models. One that could not be judged has its `model`, no `runs`, and an `error`.
Datum many_report(std::span<const Json> reports, Verdict worst);

// `assay verify` with several models, or on Ray. A model that cannot be judged does not stop the others.
ExitStatus verify_many(const std::vector<Path>& models, const verify::Options& options, const RayTasks& ray,
                       const ReportFiles& files, const Output& output);

}  // namespace assay::cli
