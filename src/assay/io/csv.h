#pragma once

#include <string>
#include <vector>

#include "assay/base/bytes.h"

namespace assay::io {

// The rows that are not blank, with their cells trimmed. Cells are parted by commas, semicolons, tabs or else spaces,
// whichever the first row has, and may be in double quotes.
std::vector<std::vector<std::string>> load_csv(const Path& path);

char csv_separator(const Path& path);

}  // namespace assay::io
