#pragma once

#include <functional>

#include "assay/conform/report.h"

// Which failures count as one fault.
namespace assay::conform {

struct Result;

// Without its finding.
Fault fault_of(const Result& result, const std::vector<Explanation>& explanations);

// Counts a failed case under a fault of the report, which may be new. Only if `first` is of no known one is the case
// shrunk, and only if its `smallest` form is of none either is its `finding` made.
void file_failure(Report& report, Cell& cell, const Fault& first, const std::function<std::optional<Fault>()>& smallest,
                  const std::function<Finding()>& finding);

// For one that no case shows, by its key alone.
void file_as_it_is(Report& report, Cell& cell, const Fault& fault);

}  // namespace assay::conform
