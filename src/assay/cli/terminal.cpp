#include "assay/cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ranges>
#include <utility>

namespace assay::cli {
namespace {

constexpr int kMostOfARuleInFull = 5;
constexpr size_t kMostOfAKind = 3;

constexpr size_t kPageWidth = 100;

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

void Terminal::paragraph(std::string_view words) {
  while (words.size() > kPageWidth && words.rfind(' ', kPageWidth) != std::string_view::npos) {
    const size_t end = words.rfind(' ', kPageWidth);
    line(words.substr(0, end));
    words.remove_prefix(end + 1);
  }
  line(words);
}

void Terminal::print(const Finding& finding) {
  constexpr std::array kStyles{Style::kBold, Style::kWary, Style::kBad};
  put(heading_of(finding), kStyles.at(std::to_underlying(finding.severity))).line(": " + finding.message, Style::kBold);
  for (const std::string& each : lines_of(finding)) put("  ").line(each);
}

void Terminal::print(std::span<const Finding> findings) {
  std::map<Rule, int> counts;
  std::vector<Finding> brief;
  for (const Finding& finding : findings) {
    if (finding.is_accepted || finding.rule == Rule::kLatentRewrite || ++counts[finding.rule] > kMostOfARuleInFull) {
      brief.push_back({.rule = finding.rule,
                       .severity = finding.severity,
                       .message = finding.message,
                       .is_accepted = finding.is_accepted});
      continue;
    }
    print(finding);
    line();
  }
  for (const Finding& finding : brief) print(finding);
  if (!std::ranges::all_of(brief, &Finding::is_accepted)) line("  --json and --markdown give each of these in full");
  if (!brief.empty()) line();
}

void Terminal::print_verdict(Verdict verdict, std::string_view summary) {
  constexpr std::array kStyles{Style::kGood, Style::kWary, Style::kBad};
  const size_t colon = summary.find(':');
  put(summary.substr(0, colon), kStyles.at(std::to_underlying(verdict))).line(summary.substr(colon));
}

void Terminal::print(const Error& error) {
  put("error", Style::kBad).line(text(": {}", error.what()), Style::kBold);
  if (!error.help().empty()) put("  help: ").line(error.help());
}

std::string place_of(const Source& source) {
  std::string line = text("{}:{}", source.file.substr(source.file.find_last_of("/\\") + 1), source.line);
  if (source.file.empty()) return source.module;
  return source.module.empty() ? line : text("{} ({})", source.module, line);
}

std::string heading_of(const Finding& finding) {
  return text("{}[{}]", finding.is_accepted ? "accepted" : name_of(finding.severity), finding.rule);
}

std::vector<std::string> lines_of(const Finding& finding) {
  std::vector<std::string> lines = finding.details;
  const auto add = [&](std::string_view label, const auto& items, const auto& text_of) {
    for (const auto& item : items | std::views::take(kMostOfAKind))
      lines.push_back(text("{:8}{}", std::exchange(label, ""), std::invoke(text_of, item)));
    if (items.size() > kMostOfAKind) lines.back() += text(", and {} more", items.size() - kMostOfAKind);
  };
  add("fits:", finding.explanations, &Explanation::text);
  add("effect:", finding.effects, &Effect::text);
  std::vector<std::string> places;
  for (const Source& source : finding.sources) {
    if (std::string place = place_of(source); !std::ranges::contains(places, place)) places.push_back(std::move(place));
  }
  add("from:", places, std::identity());
  if (!finding.help.empty()) lines.push_back("help:   " + finding.help);
  if (!finding.reproducer.empty())
    lines.push_back(text("{:8}{}/ has {}", "", finding.reproducer, finding.reproducer_content));
  return lines;
}

std::string count_errors(std::span<const Finding> findings) {
  return counted(std::ranges::count(findings, Severity::kError, &Finding::severity), "error");
}

std::string batching_text(int64_t instances, int64_t max_batch, const std::string& why_unbatched) {
  return text("{}, {}{}", counted(instances, "instance"),
              max_batch > 1 ? text("batches of up to {}", max_batch) : "no batching",
              why_unbatched.empty() ? "" : ": " + why_unbatched);
}

std::string title_of(const engines::Info& engine) {
  if (engine.title.empty()) return engine.name;
  if (engine.version.empty()) return text("{} {} ({})", engine.title, engine.library, engine.profile.name);
  const bool is_guess = engine.is_undeclared && engine.profile.name == Profile().name;
  return text("{} {} ({}{}{}{})", engine.title, engine.version, engine.device,
              engine.host.empty() ? "" : " of " + engine.host, is_guess ? "" : ", " + engine.profile.name,
              engine.settings.empty() ? "" : ", " + engine.settings);
}

}  // namespace assay::cli
