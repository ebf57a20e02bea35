#pragma once

#include "assay/cli/json.h"

// `assay lint --rules` and `--explain`.
namespace assay::cli {

Datum rules_report(std::span<const Rule> rules);

void list_lint_rules(const Output& output);

// Takes a rule of any command. Throws, with a suggestion, if there is none of that name.
void explain_rule(const std::string& name, const Output& output);

}  // namespace assay::cli
