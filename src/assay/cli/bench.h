#pragma once

#include "assay/bench/bench.h"
#include "assay/cli/json.h"
#include "assay/cli/table.h"

// The forms of a report of `bench`, some of which `advise` shares.
namespace assay::cli {

std::string_view name_of(bench::Check check);

// What tells each row from the others.
std::vector<std::string> labels_of(std::span<const bench::Row> rows);
std::string describe(const bench::Machine& machine);
std::vector<std::string> heading_of(const bench::Report& report);
Table speed_table(std::span<const bench::Row> rows);
Table cost_table(std::span<const bench::Row> rows);
Table profile_table(const bench::Row& row);
// With its row's label before the message. What several rows say is said once.
std::vector<Finding> findings_of(std::span<const bench::Row> rows);
std::vector<std::string> conclusions_of(const bench::Report& report);

Datum check_word(bench::Check check);
Datum machine_record(const bench::Machine& machine);
Datum timed_run_record(const bench::Row& row);
Datum bench_report(const bench::Report& report);

std::string in_csv(const bench::Report& report);
std::string in_markdown(const bench::Report& report);
std::string in_html(const bench::Report& report);
std::string in_chrome_trace(const bench::Report& report);

}  // namespace assay::cli
