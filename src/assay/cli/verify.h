#pragma once

#include "assay/cli/json.h"
#include "assay/cli/report_files.h"

// The report of `verify`, for the commands that end with one.
namespace assay::cli {

Json to_json(const verify::Report& report);
void print(const verify::Report& report);
std::vector<Section> sections_of(const verify::Report& report);

}  // namespace assay::cli
