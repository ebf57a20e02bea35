#pragma once

#include "assay/cli/json.h"
#include "assay/cli/report_files.h"

// The report of `verify`, for the commands that end with one.
namespace assay::cli {

Datum verify_report(const verify::Report& report);
// Parts of that: the keys on the model and its inputs, and one engine's results.
Keys subject_keys(const verify::Report& report);
Datum run_record(const verify::Run& run);

// The last line of one engine's results.
std::string summary_of(const verify::Run& run);
void print(const verify::Report& report);
std::vector<Section> sections_of(const verify::Report& report);

}  // namespace assay::cli
