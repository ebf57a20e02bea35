#pragma once

#include "assay/conform/report.h"
#include "assay/io/finding_json.h"

// The file from which a run goes on.
namespace assay::conform {

io::Json to_json(const Fault& fault);
Fault fault_from(const io::Json& json);

// `call` has all that decides the cases and their results, as text.
void save_state(const Report& report, const std::string& call, const Path& path);

// Fills a report that has its cells. Throws if the file is of another call.
void load_state(Report& report, const std::string& call, const Path& path);

}  // namespace assay::conform
