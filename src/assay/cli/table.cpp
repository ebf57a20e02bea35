#include "assay/cli/table.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/base/unicode.h"
#include "assay/cli/terminal.h"

namespace assay::cli {

std::string figure_text(double value) {
  const int decimals = value > 0 ? std::clamp(2 - static_cast<int>(std::floor(std::log10(value))), 0, 5) : 0;
  return text("{:.{}f}", value, decimals);
}

void print_table(Terminal& out, const Table& table) {
  const auto width_of = [](const std::string& words) { return from_utf8(printable(words)).size(); };
  std::vector<size_t> widths(table.at(0).size());
  for (const auto& cells : table) {
    for (const auto [width, words] : std::views::zip(widths, cells)) width = std::max(width, width_of(words));
  }
  for (const auto& cells : table) {
    std::string line;
    for (const auto [width, words] : std::views::zip(widths, cells))
      line += words + std::string(width + 2 - width_of(words), ' ');
    line.erase(line.find_last_not_of(' ') + 1);
    const Style style = std::ranges::contains(cells, "wrong") ? Style::kBad : Style::kPlain;
    out.line(line, &cells == table.data() ? Style::kBold : style);
  }
  out.line();
}

}  // namespace assay::cli
