#pragma once

#include "assay/conform/report.h"
#include "assay/io/finding_json.h"

// The file of --state, from which an interrupted run resumes.
namespace assay::conform {

io::Json to_json(const Fault& fault);
Fault fault_from(const io::Json& json);

// `call` has all that decides the cases and their results, as text.
void save_state(const Report& report, const std::string& call, const Path& path);

// Restores progress into a report whose cells are laid out already. Throws if the file was saved by another `call`.
void load_state(Report& report, const std::string& call, const Path& path);

}  // namespace assay::conform
