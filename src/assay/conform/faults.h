#pragma once

#include <functional>

#include "assay/conform/report.h"

// Which failures count as one fault.
namespace assay::conform {

struct Result;

// Returns the fault that a failure belongs to. Its finding is left empty.
Fault fault_of(const Result& result, const std::vector<Explanation>& explanations);

// Counts a failed case under a known fault of the report, or adds a new one. The costly steps are lazy: `smallest`
// shrinks the case only if `first` matches no known fault, and `finding` is called only if the shrunk case matches
// none.
void record_failure(Report& report, Cell& cell, const Fault& first,
                    const std::function<std::optional<Fault>()>& smallest, const std::function<Finding()>& finding);

// Counts a fault that no single case reproduces, such as a late crash. It is matched by its key alone.
void record_by_key(Report& report, Cell& cell, const Fault& fault);

}  // namespace assay::conform
