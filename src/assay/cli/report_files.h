#pragma once

#include <string>
#include <vector>

#include "assay/cli/command.h"
#include "assay/io/accepted.h"
#include "assay/verify/report.h"

// Reports for CI.
namespace assay::cli {

// One engine's results, or a command's only ones.
struct Section {
  std::string name;
  Verdict verdict;
  std::string summary;  // "wrong: 1 error"
  std::vector<Finding> findings;
  double seconds = 0;
  bool is_excused = false;  // as in verify::Run
};

struct ReportFiles {
  Path junit, markdown;
  Path html;  // which a command that has a model writes itself

  void write(const std::string& title, const std::vector<Section>& sections) const;
};

// Its heading and message, and the lines below them.
std::string in_plain_text(const Finding& finding);

// As Markdown. Whatever a model may have named goes in code, where nothing is a link, a mention or HTML.
std::string in_code(std::string_view untrusted);
std::string in_markdown(const Finding& finding);

std::vector<Argument> report_arguments(ReportFiles& files, io::AcceptedOptions& accepted);

ExitStatus status_of(Verdict verdict);
// That of the worst verdict.
ExitStatus status_of(const std::vector<Section>& sections);

}  // namespace assay::cli
