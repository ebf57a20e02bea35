#include "assay/cli/terminal.h"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <utility>

namespace assay::cli {
namespace {

bool wants_colour(FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* kind = std::getenv("TERM");
  return ::isatty(::fileno(stream)) != 0 && (no_colour == nullptr || *no_colour == 0) &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

Terminal::Terminal(FILE* stream) : stream_(stream), has_colour_(wants_colour(stream)) {}

Terminal& Terminal::put(std::string_view untrusted, Style style) {
  constexpr std::array kCodes{"", "1", "1;32", "1;31", "1;33"};
  std::string safe = printable(untrusted);
  if (has_colour_ && style != Style::kPlain)
    safe = text("\x1b[{}m{}\x1b[0m", kCodes.at(std::to_underlying(style)), safe);
  std::fputs(safe.c_str(), stream_);
  return *this;
}

Terminal& Terminal::line(std::string_view untrusted, Style style) {
  put(untrusted, style);
  std::fputc('\n', stream_);
  return *this;
}

void Terminal::print(const Finding& finding) {
  constexpr std::array kStyles{Style::kBold, Style::kWary, Style::kBad};
  put(text("{}[{}]", name_of(finding.severity), finding.rule), kStyles.at(std::to_underlying(finding.severity)));
  line(": " + finding.message, Style::kBold);
  for (const std::string& detail : finding.details) put("  ").line(detail);
  if (!finding.help.empty()) put("  help: ").line(finding.help);
  if (!finding.reproducer.empty()) {
    line(text("        {}/ has a model that shows it, with its inputs and the right output", finding.reproducer));
  }
}

void Terminal::print(const Error& error) {
  put("error", Style::kBad).line(text(": {}", error.what()), Style::kBold);
  if (!error.help().empty()) put("  help: ").line(error.help());
}

std::string title_of(const engines::Info& engine) {
  if (engine.version.empty()) return engine.name;
  return text("{} {} ({}, {})", engine.title, engine.version, engine.device, engine.profile.name);
}

}  // namespace assay::cli
