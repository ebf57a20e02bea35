#include "assay/cli/report_files.h"

#include <algorithm>
#include <array>
#include <utility>

#include "assay/base/files.h"
#include "assay/base/unicode.h"
#include "assay/cli/terminal.h"

namespace assay::cli {

std::string in_xml(std::string_view untrusted) {
  std::string safe;
  for (const char32_t c : from_utf8(printable(untrusted))) {
    // The last two are no characters in XML.
    if (c == 0xfffe || c == 0xffff) continue;
    safe += std::u32string_view(U"<>&\"'").contains(c) ? text("&#{};", static_cast<uint32_t>(c)) : to_utf8({&c, 1});
  }
  return safe;
}

namespace {

std::string test_case(const Section& section, const std::string& name, const std::string& body) {
  return text("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", in_xml(section.name), in_xml(name), body);
}

// A case for the verdict, and one for each finding, under a name that stays the same from run to run.
std::string test_suite(const Section& section) {
  const bool is_open = section.verdict == Verdict::kIncomplete && !section.is_excused;
  const std::string summary = in_xml(section.summary);
  std::string cases =
      test_case(section, "finished",
                is_open ? text("<error message=\"{}\"/>", summary) : text("<system-out>{}</system-out>", summary));
  for (const Finding& finding : section.findings) {
    std::string lines;
    for (const std::string& line : lines_of(finding)) lines += in_xml(line) + "\n";
    const std::string message = in_xml(finding.message);
    std::string body =
        text("<system-out>{}\n{}</system-out>", in_xml(heading_of(finding) + ": " + finding.message), lines);
    if (finding.is_accepted) body = text("<skipped message=\"accepted: {}\"/>", message);
    if (finding.severity == Severity::kError)
      body = text(R"(<failure type="{}" message="{}">{}</failure>)", finding.rule, message, lines);
    cases += test_case(
        section,
        std::string(trim(text("{} {}", finding.rule, finding.nodes.empty() ? finding.tensor : abridge(finding.nodes)))),
        body);
  }
  return text(R"(  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">)"
              "\n{}  </testsuite>\n",
              in_xml(section.name), section.findings.size() + 1,
              std::ranges::count(section.findings, Severity::kError, &Finding::severity), is_open ? 1 : 0,
              std::ranges::count_if(section.findings, &Finding::is_accepted), section.seconds, cases);
}

// Longer than any run of backticks in the text.
std::string fence_for(std::string_view content, size_t least) {
  std::string fence(least, '`');
  while (content.contains(fence)) fence += fence;
  return fence;
}

std::string in_markdown(const std::string& title, const std::vector<Section>& sections) {
  std::string page = text("## {}\n\n", in_code(title));
  for (const Section& section : sections) page += text("- {}: **{}**\n", in_code(section.name), section.summary);
  for (const Section& section : sections) {
    if (sections.size() > 1 && !section.findings.empty()) page += text("\n### {}\n", in_code(section.name));
    for (const Finding& finding : section.findings) page += cli::in_markdown(finding);
  }
  return page;
}

}  // namespace

std::string in_code(std::string_view untrusted) {
  const std::string safe = printable(untrusted);
  return text("{0} {1} {0}", fence_for(safe, 1), safe);
}

std::string in_plain_text(const Finding& finding) {
  std::string block = printable(heading_of(finding) + ": " + finding.message) + "\n";
  for (const std::string& line : lines_of(finding)) block += text("  {}\n", printable(line));
  return block;
}

std::string in_markdown(const Finding& finding) {
  const std::string block = in_plain_text(finding);
  return text("\n{0}text\n{1}{0}\n", fence_for(block, 3), block);
}

void ReportFiles::write(const std::string& title, const std::vector<Section>& sections) const {
  if (!markdown.empty()) write_file(markdown, in_markdown(title, sections));
  if (junit.empty()) return;
  std::string suites;
  for (const Section& section : sections) suites += test_suite(section);
  write_file(junit, text("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\">\n{}</testsuites>\n",
                         in_xml(title), suites));
}

std::vector<Argument> report_arguments(ReportFiles& files, io::AcceptedOptions& accepted) {
  return {
      {"--junit", "PATH", "Also write the report as JUnit XML", &files.junit, Role::kReport},
      {"--markdown", "PATH", "Also write the report as Markdown", &files.markdown, Role::kReport},
      {"--accepted", "PATH", "A TOML file of known findings, so that only new ones fail", &accepted.file,
       Role::kUpdate},
      {"--accept-new", "", "Add this run's errors and warnings to the file of --accepted", &accepted.adds_new},
  };
}

ExitStatus status_of(Verdict verdict) {
  constexpr std::array kStatuses{kAllWell, kUnfinished, kFound};
  return kStatuses.at(std::to_underlying(verdict));
}

ExitStatus status_of(const std::vector<Section>& sections) {
  Verdict worst = Verdict::kOk;
  for (const Section& section : sections) worst = std::max(worst, section.is_excused ? Verdict::kOk : section.verdict);
  return status_of(worst);
}

}  // namespace assay::cli
