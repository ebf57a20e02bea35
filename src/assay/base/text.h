#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

std::string format_arguments(std::string_view pattern, std::format_args arguments);

// std::format, with its machinery compiled once and not in every file.
template <class... Args>
std::string text(std::format_string<const Args&...> pattern, const Args&... args) {
  return format_arguments(pattern.get(), std::make_format_args(args...));
}

std::string join(std::span<const std::string> parts, std::string_view separator);

// "a, b, c and 4 more"
std::string abridge(std::span<const std::string> parts, size_t most = 6);

// "1 node", "2 nodes"
std::string counted(int64_t count, std::string_view noun);

// With three digits and a decimal prefix: "25.6 M", and with the unit "B", "102 MB".
std::string in_short(double amount, std::string_view unit = {});

std::vector<std::string> split(std::string_view whole, char separator);
std::string lowercase(std::string_view original);
std::string uppercase(std::string_view original);
std::string_view trim(std::string_view padded);

std::optional<int64_t> parse_integer(std::string_view digits);
std::optional<uint64_t> parse_unsigned(std::string_view digits);
std::optional<double> parse_number(std::string_view digits);

// Enough digits to tell two numbers apart, and two more.
int digits_to_tell(double a, double b);

// Escapes control characters and invalid UTF-8, so that a model's strings cannot drive a terminal.
std::string printable(std::string_view untrusted);

}  // namespace assay
