#pragma once

#include "assay/cli/terminal.h"
#include "assay/conform/report.h"

// The matrix of `conform`, of operators by types.
namespace assay::cli {

void print_matrix(Terminal& out, const conform::Report& report);

// "wrong: 2 faults; of 40 cells, 38 right, 2 wrong"
std::string summary_of(const conform::Report& report);

std::string in_html(const conform::Report& report);

// With a test for each cell.
std::string in_junit(const conform::Report& report);

}  // namespace assay::cli
