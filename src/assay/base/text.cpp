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
