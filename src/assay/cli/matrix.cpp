#include "assay/cli/matrix.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/cli/report_files.h"
#include "assay/conform/recipe.h"
#include "assay/io/junit.h"
#include "assay/io/template.h"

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

std::vector<std::string> heading_and_lines(const Finding& finding) {
  std::vector lines{heading_of(finding) + ": " + finding.message};
  for (const std::string& line : lines_of(finding)) lines.push_back("  " + line);
  return lines;
}

constexpr std::string_view kMatrixPage = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>assay conform: {{ engine }}</title>
<style>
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
</style>
<h1>{{ engine }}</h1>
<p><b>{{ summary }}</b>
<p>{{ cases }} from seed {{ seed }}, in {{ seconds }} s. Point at a cell for its cases; a number leads to a fault.
<p>
{% for mark in legend %}
<span class="{{ mark.status }}">&nbsp;{{ mark.sign }}&nbsp;</span> {{ mark.meaning }} &emsp;
{% endfor %}
{% if without_cases != "" %}
<p>No cases for: {{ without_cases }}
{% endif %}
<table>
<thead><tr><th>Operator{% for type in types %}<th title="{{ type.name }}">{{ type.short }}{% endfor %}
<tbody>
{% for row in rows %}
<tr><th>{{ row.op }}
  {% for cell in row.cells %}
    {% if cell %}
<td class="{{ cell.status }}" title="{{ cell.account }}">{{ cell.sign }}
      {% for fault in cell.faults %}
<a href="#fault-{{ fault + 1 }}">{{ fault + 1 }}</a>
      {% endfor %}
    {% else %}
<td>
    {% endif %}
  {% endfor %}
{% endfor %}
</table>
{% for lines in findings %}
<pre id="fault-{{ loop.index1 }}"><b>{{ loop.index1 }}.</b> {% for line in lines %}{{ line }}
{% endfor %}</pre>
{% endfor %}
)";

io::Json cell_data(const Cell* cell) {
  if (cell == nullptr) return nullptr;
  return {{"status", conform::kStatusNames.at(std::to_underlying(cell->status()))},
          {"account", account_of(*cell)},
          {"sign", mark_of(*cell).sign},
          {"faults", cell->faults}};
}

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
  if (report.steps < report.cells.size()) return "incomplete: not every cell was tried" + cells;
  return text("incomplete: {} was judged{}", report.count(conform::Status::kRight) > 0 ? "not all" : "nothing", cells);
}

std::string in_html(const conform::Report& report) {
  const Matrix matrix(report);
  io::Json page{{"engine", title_of(report.engine)},        {"summary", summary_of(report)},
                {"cases", counted(report.cases(), "case")}, {"seed", report.seed},
                {"seconds", std::llround(report.seconds)},  {"without_cases", join(report.without_cases, ", ")}};
  for (const char* list : {"legend", "types", "rows", "findings"}) page[list] = io::Json::array();
  for (const auto& [mark, name] : std::views::zip(kMarks, conform::kStatusNames))
    page["legend"].push_back({{"status", name}, {"sign", mark.sign}, {"meaning", mark.meaning}});
  for (const DType type : matrix.columns)
    page["types"].push_back({{"name", name_of(type)}, {"short", short_name(type)}});
  for (const auto& [op, cells] : matrix.rows) {
    io::Json& row = page["rows"].emplace_back(io::Json{{"op", op}});
    for (const Cell* cell : cells) row["cells"].push_back(cell_data(cell));
  }
  for (const Finding& finding : report.findings()) page["findings"].push_back(heading_and_lines(finding));
  return io::render_html(kMatrixPage, page);
}

std::string in_junit(const conform::Report& report) {
  using enum io::JunitCase::Result;
  const std::vector<Finding> findings = report.findings();
  io::JunitSuite suite{report.spec_string, report.seconds};
  suite.cases.push_back(
      {"conform", "finished", report.verdict == Verdict::kIncomplete ? kError : kPassed, "", summary_of(report)});
  for (const Cell& cell : report.cells) {
    io::JunitCase& test = suite.cases.emplace_back(cell.op, text("{}", cell.type));
    if (!cell.faults.empty()) {
      const Finding& first = findings.at(cell.faults[0]);
      test.result = kFailure;
      test.type = text("{}", first.rule);
      test.message = first.message;
      for (const size_t fault : cell.faults) test.lines.append_range(heading_and_lines(findings.at(fault)));
    } else if (cell.status() < Status::kRight) {
      test.result = kSkipped;
      test.message = account_of(cell);
    } else {
      test.lines = {account_of(cell)};
    }
  }
  return io::junit_xml("assay conform", {&suite, 1});
}

}  // namespace assay::cli
