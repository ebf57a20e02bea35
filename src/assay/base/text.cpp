#include "assay/base/text.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ranges>
#include <utility>

#include "assay/base/unicode.h"

namespace assay {
namespace {

template <class T>
std::optional<T> parse(std::string_view digits) {
  digits = trim(digits);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  T value{};
  const char* last = std::to_address(digits.end());
  const auto [end, error] = std::from_chars(std::to_address(digits.begin()), last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

// The length of the character that `rest` starts with, or 0 if a terminal must not be given it.
size_t safe_length(std::string_view rest) {
  const size_t length = utf8_length(rest);
  if (length == 0) return 0;
  const char32_t code = from_utf8(rest.substr(0, length))[0];
  return code < 0x20 || (code >= 0x7f && code < 0xa0) ? 0 : length;
}

}  // namespace

std::string format_arguments(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return parts | std::views::join_with(separator) | std::ranges::to<std::string>();
}

std::string abridge(std::span<const std::string> parts, size_t most) {
  if (parts.size() <= most) return join(parts, ", ");
  return text("{} and {} more", join(parts.first(most), ", "), parts.size() - most);
}

std::string counted(int64_t count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string in_short(double amount, std::string_view unit) {
  constexpr std::array kPrefixes{"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; amount >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) amount /= 1000;
  return std::string(trim(text("{:.3g} {}{}", amount, kPrefixes[prefix], unit)));
}

std::string nearest(std::string_view wanted, std::span<const std::string> candidates) {
  constexpr size_t kLongest = 256;
  const std::string a = lowercase(wanted.substr(0, kLongest));
  std::string best;
  size_t least = a.size() / 3 + 2;
  for (const std::string& candidate : candidates) {
    // Levenshtein's distance, a row at a time, with two swapped letters as one slip.
    const std::string b = lowercase(std::string_view(candidate).substr(0, kLongest));
    std::vector<size_t> row(std::from_range, std::views::iota(size_t{0}, b.size() + 1));
    std::vector<size_t> earlier = row;
    for (size_t i = 0; i < a.size(); ++i) {
      const std::vector<size_t> last = row;
      ++row[0];
      for (size_t j = 1; j <= b.size(); ++j) {
        row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i] == b[j - 1] ? 0 : 1)});
        if (i > 0 && j > 1 && a[i] == b[j - 2] && a[i - 1] == b[j - 1]) row[j] = std::min(row[j], earlier[j - 2] + 1);
      }
      earlier = last;
    }
    if (row.back() >= least) continue;
    least = row.back();
    best = candidate;
  }
  return best;
}

std::vector<std::string> split(std::string_view whole, char separator) {
  return whole | std::views::split(separator) | std::ranges::to<std::vector<std::string>>();
}

std::string lowercase(std::string_view original) {
  std::string lower(original);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string uppercase(std::string_view original) {
  std::string upper(original);
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return upper;
}

std::string_view trim(std::string_view padded) {
  constexpr std::string_view kBlank = " \t\r\n";
  padded.remove_prefix(std::min(padded.find_first_not_of(kBlank), padded.size()));
  return padded.substr(0, padded.find_last_not_of(kBlank) + 1);
}

std::optional<int64_t> parse_integer(std::string_view digits) { return parse<int64_t>(digits); }
std::optional<uint64_t> parse_unsigned(std::string_view digits) { return parse<uint64_t>(digits); }
std::optional<double> parse_number(std::string_view digits) { return parse<double>(digits); }

int digits_to_tell(double a, double b) {
  const double shared = std::log10(std::max(std::abs(a), std::abs(b)) / std::abs(a - b));
  return std::isfinite(shared) ? std::clamp(static_cast<int>(shared) + 3, 3, 17) : 3;
}

std::string printable(std::string_view untrusted) {
  std::string safe;
  while (!untrusted.empty()) {
    const size_t length = safe_length(untrusted);
    safe += length > 0 ? untrusted.substr(0, length) : text("\\x{:02x}", static_cast<unsigned char>(untrusted[0]));
    untrusted.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

}  // namespace assay
