#pragma once

#include "assay/io/accepted.h"
#include "assay/verify/evidence.h"
#include "assay/verify/report.h"

// From the evidence on an engine to its part of the report.
namespace assay::verify {

// Enters the nodes that say nothing about the engine, and gives the run its scores and the findings so far.
void add_evidence(const VerifyContext& context, Evidence& evidence, Run& run);

// Gives the run a finding for each gap in the coverage, marks what the user has accepted, and reads off the verdict.
// If the engine stopped, its own finding says why there are gaps.
void conclude(Graph& graph, Coverage& coverage, io::Accepted& accepted, Run& run);

}  // namespace assay::verify
