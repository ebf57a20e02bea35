#include "worker/suggest.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <numeric>

namespace assay {
namespace {

constexpr size_t kLongestCompared = 256;

std::string folded(std::string_view name) {
  std::string lower(name.substr(0, kLongestCompared));
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

// Levenshtein's distance, a row at a time, with two swapped letters as one slip.
size_t slips(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);  // NOLINT(modernize-use-ranges): C++17
  std::vector<size_t> earlier = row;
  for (size_t i = 0; i < a.size(); ++i) {
    std::vector<size_t> last = row;
    ++row[0];
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i] == b[j - 1] ? 0 : 1)});
      if (i > 0 && j > 1 && a[i] == b[j - 2] && a[i - 1] == b[j - 1]) row[j] = std::min(row[j], earlier[j - 2] + 1);
    }
    earlier = std::move(last);
  }
  return row.back();
}

}  // namespace

std::string suggest(std::string_view given, const std::vector<std::string>& known, std::string_view rest) {
  const std::string wanted = folded(given);
  const size_t letters = wanted.size() - std::min(wanted.size(), wanted.find_first_not_of('-'));
  const std::string* best = nullptr;
  size_t least = std::min(letters, (letters / 3) + 2);
  for (const std::string& each : known) {
    const std::string name = folded(each);
    const bool is_cut_short = letters >= 3 && name.compare(0, wanted.size(), wanted) == 0;
    const size_t count = std::min(slips(wanted, name), is_cut_short ? 2 : SIZE_MAX);
    if (count >= least || each == given) continue;
    least = count;
    best = &each;
  }
  if (best == nullptr) return std::string(rest);
  return "did you mean \"" + *best + (rest.empty() ? "\"?" : "\"? ") + std::string(rest);
}

std::string alternatives(const std::vector<std::string>& names, std::string_view last) {
  std::string listed;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) listed += i + 1 < names.size() ? ", " : last;
    listed += names[i];
  }
  return listed;
}

}  // namespace assay
