#pragma once

#include <string>
#include <vector>

namespace assay::cli {

class Terminal;

// The first row has the headings.
using Table = std::vector<std::vector<std::string>>;

// With three digits, and no exponent.
std::string figure_text(double value);

// With an empty line after it.
void print_table(Terminal& out, const Table& table);

}  // namespace assay::cli
