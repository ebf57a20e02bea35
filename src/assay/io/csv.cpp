#include "assay/io/csv.h"

#include <algorithm>
#include <utility>

#include "assay/base/error.h"
#include "assay/base/unicode.h"

namespace assay::io {
namespace {

char separator_in(std::string_view content) {
  std::string bare;
  bool is_quoted = false;
  for (const char c : trim(content)) {
    if (!is_quoted && (c == '\n' || c == '\r')) break;
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted) bare += c;
  }
  for (const char c : {'\t', ';', ','}) {
    if (bare.contains(c)) return c;
  }
  return ' ';
}

}  // namespace

char csv_separator(const Path& path) {
  const std::string content = decode_text(Bytes::map(path).view());
  return content.starts_with("sep=") && content.size() > 4 ? content[4] : separator_in(content);
}

std::vector<std::vector<std::string>> load_csv(const Path& path) {
  std::string content = decode_text(Bytes::map(path).view()) + "\n";
  // Excel may name the separator in a line of its own.
  const bool is_named = content.starts_with("sep=") && content.size() > 5;
  const char separator = is_named ? content[4] : separator_in(content);
  if (is_named) content.erase(0, 5);
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> row;
  std::string cell;
  bool is_quoted = false;
  for (size_t i = 0; i < content.size(); ++i) {
    const char c = content[i];
    if (c == '"' && is_quoted && content[i + 1] == '"') {
      cell += content[i++];
    } else if (c == '"' && (is_quoted || trim(cell).empty())) {
      is_quoted = !is_quoted;
    } else if (is_quoted || (c != separator && c != '\n' && c != '\r')) {
      cell += c;
    } else {
      if (separator != ' ' || !cell.empty()) row.emplace_back(trim(std::exchange(cell, {})));
      if (c == separator) continue;
      while (!row.empty() && row.back().empty()) row.pop_back();
      if (!row.empty()) rows.push_back(std::exchange(row, {}));
    }
  }
  if (is_quoted) bad_input("{}: a quote in row {} is never closed", path.string(), rows.size() + 1);
  return rows;
}

}  // namespace assay::io
