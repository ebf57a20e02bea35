#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "assay/cli/bench.h"
#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"

namespace assay::cli {
namespace {

using bench::Metric;
using bench::Row;

// A spreadsheet would take some texts for formulas.
std::string csv_field(std::string_view untrusted) {
  const std::string plain = printable(untrusted);
  std::string field = !plain.empty() && std::string_view("=+-@").contains(plain[0]) ? "\"'" : "\"";
  for (const char c : plain) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::vector<std::pair<std::string, Table>> tables_of(const bench::Report& report) {
  std::vector<std::pair<std::string, Table>> tables{{"Speed", speed_table(report.rows)},
                                                    {"Costs", cost_table(report.rows)}};
  for (const auto& [row, label] : std::views::zip(report.rows, labels_of(report.rows))) {
    if (!row.steps.empty()) tables.emplace_back("Profile of " + label, profile_table(row));
  }
  return tables;
}

std::vector<Finding> all_findings(const bench::Report& report) {
  std::vector<Finding> findings = findings_of(report.rows);
  findings.append_range(report.findings);
  return findings;
}

std::string markdown_cell(const std::string& words) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c > 127 || std::string_view(" .%/-").contains(static_cast<char>(c));
  };
  if (std::ranges::all_of(words, is_plain)) return words;
  return join(split(in_code(words), '|'), "\\|");
}

// A logarithmic axis, with round ticks.
struct Axis {
  double low = 1e300, high = 0;

  void hold(double value) {
    low = std::min(low, value / 1.15);
    high = std::max(high, value * 1.15);
  }

  [[nodiscard]] double share(double value) const { return std::log(value / low) / std::log(high / low); }

  [[nodiscard]] std::vector<double> ticks() const {
    const std::vector steps =
        high / low > 8 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0, 1.2, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0};
    std::vector<double> found;
    for (int power = static_cast<int>(std::floor(std::log10(low))); std::pow(10, power) <= high; ++power) {
      for (const double step : steps) found.push_back(step * std::pow(10, power));
    }
    std::erase_if(found, [&](double tick) { return tick < low || tick > high; });
    return found;
  }
};

// Each row is a numbered point at its p50, with a line up to its p99.
std::string plot_of(const bench::Report& report) {
  constexpr std::array kColours{"#2f5bd7", "#0c8a7a", "#c9690a", "#8a4fd0", "#5b6578"};
  Axis across;
  Axis up;
  std::vector<std::string> engines;
  for (const Row& row : report.rows | std::views::filter(&Row::is_timed)) {
    across.hold(figure_of(row, Metric::kThroughput).value);
    for (const Metric metric : {Metric::kP50, Metric::kP99}) up.hold(figure_of(row, metric).value);
    if (!std::ranges::contains(engines, row.engine.name)) engines.push_back(row.engine.name);
  }
  if (engines.empty()) return {};
  const auto x = [&](double value) { return 70 + (610 * across.share(value)); };
  const auto y = [&](double value) { return 350 - (330 * up.share(value)); };
  std::string svg = R"svg(<figure><svg viewBox="0 0 700 400" role="img" aria-label="Latency against throughput">)svg";
  for (const double tick : across.ticks())
    svg += text(R"(<path d="M{0:.1f} 20V350"/><text x="{0:.1f}" y="368">{1:g}</text>)", x(tick), tick);
  for (const double tick : up.ticks())
    svg += text(R"(<path d="M70 {0:.1f}H680"/><text x="48" y="{0:.1f}" dy="4">{1:g}</text>)", y(tick), tick);
  svg +=
      R"svg(<text x="375" y="392">samples a second</text><text transform="translate(14 185) rotate(-90)">latency in ms, from p50 up to p99</text>)svg";
  std::string legend;
  for (const auto [index, label] : std::views::enumerate(labels_of(report.rows))) {
    const Row& row = report.rows[index];
    if (!row.is_timed()) continue;
    const bool is_wrong = row.check == bench::Check::kWrong;
    const std::string_view colour =
        is_wrong ? "#d42a3b"
                 : kColours.at((std::ranges::find(engines, row.engine.name) - engines.begin()) % kColours.size());
    const std::string name = in_xml(text("{} ({}{})", label, row.engine.profile.name, is_wrong ? ", wrong" : ""));
    svg += text(
        R"(<g class="point"><title>{0}</title><line x1="{1:.1f}" x2="{1:.1f}" y1="{2:.1f}" y2="{3:.1f}" stroke="{4}"/>)"
        R"(<circle cx="{1:.1f}" cy="{2:.1f}" r="9" fill="{4}"/><text x="{1:.1f}" y="{2:.1f}" dy="4">{5}</text></g>)",
        name, x(figure_of(row, Metric::kThroughput).value), y(figure_of(row, Metric::kP50).value),
        y(figure_of(row, Metric::kP99).value), colour, index + 1);
    legend += text(R"(<li><b style="background:{}">{}</b> {}</li>)", colour, index + 1, name);
  }
  return text("{}</svg><ul>{}</ul></figure>\n", svg, legend);
}

constexpr std::string_view kStyle = R"(:root { color-scheme: light dark; --line: #8884; }
body { max-width: 1100px; margin: 32px auto; padding: 0 16px; font: 14px/1.5 system-ui, sans-serif; }
h1 { font-size: 20px; } h2 { margin-top: 28px; font-size: 15px; } p { margin: 2px 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 18px 4px 0; border-bottom: 1px solid var(--line); text-align: left; }
pre { white-space: pre-wrap; }
figure { display: flex; flex-wrap: wrap; gap: 16px; margin: 24px 0; }
svg { width: 700px; max-width: 100%; } path { stroke: var(--line); } line { stroke-width: 2; }
text { fill: currentColor; font-size: 12px; text-anchor: middle; } .point text { fill: white; font-size: 11px; }
ul { flex: 1; min-width: 240px; padding: 0; list-style: none; }
li b { display: inline-block; min-width: 19px; border-radius: 10px; color: white; font-size: 12px; text-align: center; })";

}  // namespace

std::string in_csv(const bench::Report& report) {
  std::string csv = "model,shapes,engine,version,spec,precision,verdict,batch,streams,rate,together,runs";
  for (const auto [index, name] : std::views::enumerate(bench::kMetrics))
    csv += text(",{0}{1},{0}{1}_low,{0}{1}_high", name, static_cast<Metric>(index) <= Metric::kMean ? "_ms" : "");
  for (const Row& row : report.rows) {
    csv += '\n';
    for (const std::string& words : {row.work->path.string(), row.work->shapes(), row.engine.name, row.engine.version,
                                     row.spec, row.is_timed() ? row.engine.profile.name : ""})
      csv += csv_field(words) + ',';
    csv += text("{},{},{},{},{},{}", name_of(row.check), row.work->batch, row.streams_used, row.rate, row.party >= 0,
                row.runs());
    for (size_t index = 0; index < bench::kMetrics.size(); ++index) {
      const bool is_known = is_measured(row, static_cast<Metric>(index));
      const bench::Figure figure = is_known ? figure_of(row, static_cast<Metric>(index)) : bench::Figure();
      csv += is_known ? text(",{:.6g},{:.6g},{:.6g}", figure.value, figure.low, figure.high) : ",,,";
    }
  }
  return csv + '\n';
}

std::string in_markdown(const bench::Report& report) {
  std::string page = text("## {}\n\n", in_code("assay bench " + report.model.string()));
  for (const std::string& line : heading_of(report)) page += text("- {}\n", in_code(line));
  for (const auto& [title, table] : tables_of(report)) {
    page += text("\n### {}\n\n", markdown_cell(title));
    for (const auto& cells : table) {
      page += text("| {} |\n", join(std::vector(std::from_range, cells | std::views::transform(markdown_cell)), " | "));
      if (&cells == table.data()) page += text("| {} |\n", join(std::vector<std::string>(cells.size(), "---"), " | "));
    }
  }
  for (const std::string& line : conclusions_of(report)) page += text("\n{}\n", in_code(line));
  for (const Finding& finding : all_findings(report)) page += in_markdown(finding);
  return page;
}

std::string in_html(const bench::Report& report) {
  std::string body;
  for (const std::string& line : heading_of(report)) body += text("<p>{}</p>\n", in_xml(line));
  body += plot_of(report);
  for (const std::string& line : conclusions_of(report)) body += text("<p>{}</p>\n", in_xml(line));
  for (const auto& [title, table] : tables_of(report)) {
    body += text("<h2>{}</h2>\n<table>\n", in_xml(title));
    for (const auto& cells : table) {
      body += "<tr>";
      for (const std::string& words : cells)
        body += text("<{0}>{1}</{0}>", &cells == table.data() ? "th" : "td", in_xml(words));
      body += "</tr>\n";
    }
    body += "</table>\n";
  }
  for (const Finding& finding : all_findings(report)) {
    body += text("<pre><b>{}</b>: {}", in_xml(heading_of(finding)), in_xml(finding.message));
    for (const std::string& line : lines_of(finding)) body += "\n  " + in_xml(line);
    body += "</pre>\n";
  }
  return text(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}</html>
)",
              in_xml("assay bench " + report.model.string()), kStyle, body);
}

}  // namespace assay::cli
