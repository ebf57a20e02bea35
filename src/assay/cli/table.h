#pragma once

#include <string>
#include <vector>

namespace assay::cli {

class Terminal;

// The first row has the headings.
using Table = std::vector<std::vector<std::string>>;

// With an empty line after it.
void print_table(Terminal& out, const Table& table);

}  // namespace assay::cli
