#include "assay/cli/matrix.h"

#include <algorithm>
#include <ranges>

#include "assay/cli/report_files.h"
#include "assay/conform/recipe.h"

namespace assay::cli {
namespace {

using conform::Cell;
using conform::Status;

struct Mark {
  std::string_view sign, meaning;
  Style style;
};

// By status.
constexpr auto kMarks = std::to_array<Mark>({{"?", "not tried", Style::kPlain},
                                             {"-", "unsupported", Style::kPlain},
                                             {"ok", "right", Style::kGood},
                                             {"open", "right but for what ONNX leaves open", Style::kWary},
                                             {"WRONG", "wrong", Style::kBad},
                                             {"CRASH", "crashed or hung", Style::kBad}});

const Mark& mark_of(const Cell& cell) { return kMarks.at(std::to_underlying(cell.status())); }

// "f32", "u8", "e4m3"
std::string short_name(DType type) {
  if (type == DType::kBfloat16) return "bf16";
  if (type == DType::kString) return "str";
  if (is_float(type) && bits_of(type) == 8) return lowercase(name_of(type)).substr(6, 4);
  return is_float(type) || is_integer(type) ? text("{}{}", name_of(type)[0], bits_of(type))
                                            : std::string(name_of(type));
}

struct Matrix {
  explicit Matrix(const conform::Report& report) {
    std::ranges::copy_if(conform::all_types(), std::back_inserter(columns),
                         [&](DType type) { return std::ranges::contains(report.cells, type, &Cell::type); });
    for (const Cell& cell : report.cells) {
      if (rows.empty() || rows.back().first != cell.op) rows.emplace_back(cell.op, columns.size());
      rows.back().second[std::ranges::find(columns, cell.type) - columns.begin()] = &cell;
    }
  }

  std::vector<DType> columns;
  std::vector<std::pair<std::string, std::vector<const Cell*>>> rows;  // null where ONNX lacks the type
};

// "12 right, 1 unsupported", with the reasons.
std::string account_of(const Cell& cell) {
  std::vector<std::string> counts;
  for (size_t i = 1; i < cell.cases.size(); ++i) {
    if (cell.cases.at(i) > 0) counts.push_back(text("{} {}", cell.cases.at(i), conform::kStatusNames.at(i)));
  }
  std::string account = counts.empty() ? "no case was judged" : join(counts, ", ");
  for (const std::string& reason : {cell.open, cell.refusal}) account += reason.empty() ? "" : "; " + reason;
  return account;
}

std::string text_of(const Finding& finding) {
  std::string lines = in_xml(heading_of(finding) + ": " + finding.message);
  for (const std::string& line : lines_of(finding)) lines += "\n  " + in_xml(line);
  return lines;
}

constexpr std::string_view kMatrixStyle = R"(
:root { color-scheme: light dark; font: 14px/1.4 system-ui, sans-serif; }
body { margin: 2em; }
table { border-collapse: collapse; }
th, td { padding: 2px 8px; text-align: center; border: 1px solid #8883; }
thead th { position: sticky; top: 0; background: Canvas; }
tbody th { text-align: left; font-weight: normal; }
a { color: inherit; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; padding: 1em; background: #8881; }
pre:target { outline: 2px solid #d33; }
.right { background: #2a53; } .open { background: #db23; } .wrong { background: #d337; } .crashed { background: #a3d8; }
.unsupported, .not-tried { color: #888; }
)";

}  // namespace

void print_matrix(Terminal& out, const conform::Report& report) {
  const Matrix matrix(report);
  if (matrix.rows.empty()) return;
  const size_t width =
      std::ranges::max(matrix.rows | std::views::transform([](const auto& row) { return row.first.size(); }));
  std::string heading(width, ' ');
  for (const DType type : matrix.columns) heading += text("{:>6}", short_name(type));
  out.line(heading, Style::kBold);
  for (const auto& [op, cells] : matrix.rows) {
    out.put(op);
    size_t gap = width - op.size();
    for (const Cell* cell : cells) {
      gap += 6;
      if (cell != nullptr) out.put(text("{:>{}}", mark_of(*cell).sign, std::exchange(gap, 0)), mark_of(*cell).style);
    }
    out.line();
  }
  std::vector<std::string> legend;
  for (const auto& [i, mark] : kMarks | std::views::enumerate) {
    if (report.count(static_cast<Status>(i)) > 0) legend.push_back(text("{}: {}", mark.sign, mark.meaning));
  }
  out.line().line(join(legend, "   "));
  if (!report.without_cases.empty()) out.line("no cases for: " + join(report.without_cases, ", "));
  out.line();
}

std::string summary_of(const conform::Report& report) {
  std::vector<std::string> counts;
  for (const Status status :
       {Status::kRight, Status::kOpen, Status::kWrong, Status::kCrashed, Status::kUnsupported, Status::kNotTried}) {
    if (report.count(status) > 0)
      counts.push_back(text("{} {}", report.count(status), conform::kStatusNames.at(std::to_underlying(status))));
  }
  const std::string cells =
      counts.empty() ? "" : text("; of {}, {}", counted(std::ssize(report.cells), "cell"), join(counts, ", "));
  if (report.verdict == Verdict::kWrong) return text("wrong: {}{}", counted(std::ssize(report.faults), "fault"), cells);
  if (report.verdict == Verdict::kOk) return "ok: no fault was found" + cells;
  return text("incomplete: {}{}",
              report.steps < report.cells.size() ? "not every cell was tried" : "nothing was judged", cells);
}

std::string in_html(const conform::Report& report) {
  const Matrix matrix(report);
  std::string table = "<thead><tr><th>Operator";
  for (const DType type : matrix.columns) table += text(R"(<th title="{}">{})", type, short_name(type));
  table += "<tbody>\n";
  for (const auto& [op, cells] : matrix.rows) {
    table += text("<tr><th>{}", in_xml(op));
    for (const Cell* cell : cells) {
      if (cell == nullptr) {
        table += "<td>";
        continue;
      }
      std::string content(mark_of(*cell).sign);
      for (const size_t fault : cell->faults) content += text(R"( <a href="#fault-{0}">{0}</a>)", fault + 1);
      table += text(R"(<td class="{}" title="{}">{})", conform::kStatusNames.at(std::to_underlying(cell->status())),
                    in_xml(account_of(*cell)), content);
    }
    table += "\n";
  }
  std::string legend;
  for (const auto& [mark, name] : std::views::zip(kMarks, conform::kStatusNames))
    legend += text(R"(<span class="{}">&nbsp;{}&nbsp;</span> {} &emsp;)", name, mark.sign, mark.meaning);
  if (!report.without_cases.empty()) legend += text("<p>No cases for: {}", in_xml(join(report.without_cases, ", ")));
  std::string findings;
  for (const auto& [i, finding] : report.findings() | std::views::enumerate)
    findings += text("<pre id=\"fault-{0}\"><b>{0}.</b> {1}</pre>\n", i + 1, text_of(finding));
  return text(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>assay conform: {0}</title>
<style>{1}</style>
<h1>{0}</h1>
<p><b>{2}</b>
<p>{3} from seed {4}, in {5:.0f} s. Point at a cell for its cases; a number leads to a fault.
<p>{6}
<table>{7}</table>
{8})",
              in_xml(title_of(report.engine)), kMatrixStyle, in_xml(summary_of(report)),
              counted(report.cases(), "case"), report.seed, report.seconds, legend, table, findings);
}

std::string in_junit(const conform::Report& report) {
  const std::vector<Finding> findings = report.findings();
  const bool is_open = report.verdict == Verdict::kIncomplete;
  std::string cases = text("    <testcase classname=\"conform\" name=\"finished\">{}</testcase>\n",
                           is_open ? text(R"(<error message="{}"/>)", in_xml(summary_of(report))) : "");
  for (const Cell& cell : report.cells) {
    std::string body = text("<system-out>{}</system-out>", in_xml(account_of(cell)));
    if (cell.status() < Status::kRight) body = text(R"(<skipped message="{}"/>)", in_xml(account_of(cell)));
    if (!cell.faults.empty()) {
      std::string lines;
      for (const size_t fault : cell.faults) lines += text_of(findings.at(fault)) + "\n";
      const Finding& first = findings.at(cell.faults[0]);
      body = text(R"(<failure type="{}" message="{}">{}</failure>)", first.rule, in_xml(first.message), lines);
    }
    cases += text("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", in_xml(cell.op), cell.type, body);
  }
  return text(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="assay conform">
  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
              in_xml(report.spec_string), report.cells.size() + 1,
              report.count(Status::kWrong) + report.count(Status::kCrashed), is_open ? 1 : 0,
              report.count(Status::kUnsupported) + report.count(Status::kNotTried), report.seconds, cases);
}

}  // namespace assay::cli
