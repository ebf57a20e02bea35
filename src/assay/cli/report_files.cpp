#include "assay/cli/report_files.h"

#include <algorithm>
#include <array>
#include <utility>

#include "assay/base/files.h"
#include "assay/cli/terminal.h"
#include "assay/io/junit.h"

namespace assay::cli {
namespace {

// A case for the verdict, and one for each finding, under a name that stays the same from run to run.
io::JunitSuite junit_suite(const Section& section) {
  using enum io::JunitCase::Result;
  const bool is_open = section.verdict == Verdict::kIncomplete && !section.is_excused;
  io::JunitSuite suite{section.name, section.seconds};
  suite.cases.push_back({section.name, "finished", is_open ? kError : kPassed, "", section.summary, {section.summary}});
  for (const Finding& finding : section.findings) {
    const std::string subject = finding.nodes.empty() ? finding.tensor : abridge(finding.nodes);
    io::JunitCase test{.classname = section.name,
                       .name = std::string(trim(text("{} {}", finding.rule, subject))),
                       .lines = lines_of(finding)};
    if (finding.severity == Severity::kError) {
      test.result = kFailure;
      test.type = text("{}", finding.rule);
      test.message = finding.message;
    } else if (finding.is_accepted) {
      test.result = kSkipped;
      test.message = "accepted: " + finding.message;
    } else {
      test.lines.insert(test.lines.begin(), heading_of(finding) + ": " + finding.message);
    }
    suite.cases.push_back(std::move(test));
  }
  return suite;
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
  write_file(junit, io::junit_xml(title, std::vector(std::from_range, sections | std::views::transform(junit_suite))));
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
