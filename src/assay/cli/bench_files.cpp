#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "assay/cli/bench.h"
#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"
#include "assay/io/template.h"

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

// Each row is a numbered point at its p50, with a line up to its p99. Null if no row was timed.
Json plot_of(const bench::Report& report) {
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
  const auto x = [&](double value) { return text("{:.1f}", 70 + (610 * across.share(value))); };
  const auto y = [&](double value) { return text("{:.1f}", 350 - (330 * up.share(value))); };
  Json plot{{"x_ticks", Json::array()}, {"y_ticks", Json::array()}};
  for (const double tick : across.ticks()) plot["x_ticks"].push_back({{"at", x(tick)}, {"label", text("{:g}", tick)}});
  for (const double tick : up.ticks()) plot["y_ticks"].push_back({{"at", y(tick)}, {"label", text("{:g}", tick)}});
  for (const auto [index, label] : std::views::enumerate(labels_of(report.rows))) {
    const Row& row = report.rows[index];
    if (!row.is_timed()) continue;
    const bool is_wrong = row.check == bench::Check::kWrong;
    const std::string_view colour =
        is_wrong ? "#d42a3b"
                 : kColours.at((std::ranges::find(engines, row.engine.name) - engines.begin()) % kColours.size());
    plot["points"].push_back({{"number", index + 1},
                              {"name", text("{} ({}{})", label, row.engine.profile.name, is_wrong ? ", wrong" : "")},
                              {"colour", colour},
                              {"x", x(figure_of(row, Metric::kThroughput).value)},
                              {"p50", y(figure_of(row, Metric::kP50).value)},
                              {"p99", y(figure_of(row, Metric::kP99).value)}});
  }
  return plot;
}

constexpr std::string_view kBenchPage = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>
:root { color-scheme: light dark; --line: #8884; }
body { max-width: 1100px; margin: 32px auto; padding: 0 16px; font: 14px/1.5 system-ui, sans-serif; }
h1 { font-size: 20px; } h2 { margin-top: 28px; font-size: 15px; } p { margin: 2px 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 4px 18px 4px 0; border-bottom: 1px solid var(--line); text-align: left; }
pre { white-space: pre-wrap; }
figure { display: flex; flex-wrap: wrap; gap: 16px; margin: 24px 0; }
svg { width: 700px; max-width: 100%; } path { stroke: var(--line); } line { stroke-width: 2; }
text { fill: currentColor; font-size: 12px; text-anchor: middle; } .point text { fill: white; font-size: 11px; }
ul { flex: 1; min-width: 240px; padding: 0; list-style: none; }
li b { display: inline-block; min-width: 19px; border-radius: 10px; color: white; font-size: 12px; text-align: center; }
</style>
<h1>{{ title }}</h1>
{% for line in heading %}
<p>{{ line }}</p>
{% endfor %}
{% if plot %}
<figure>
<svg viewBox="0 0 700 400" role="img" aria-label="Latency against throughput">
  {% for tick in plot.x_ticks %}
  <path d="M{{ tick.at }} 20V350"/><text x="{{ tick.at }}" y="368">{{ tick.label }}</text>
  {% endfor %}
  {% for tick in plot.y_ticks %}
  <path d="M70 {{ tick.at }}H680"/><text x="48" y="{{ tick.at }}" dy="4">{{ tick.label }}</text>
  {% endfor %}
  <text x="375" y="392">samples a second</text>
  <text transform="translate(14 185) rotate(-90)">latency in ms, from p50 up to p99</text>
  {% for p in plot.points %}
  <g class="point">
    <title>{{ p.name }}</title>
    <line x1="{{ p.x }}" x2="{{ p.x }}" y1="{{ p.p50 }}" y2="{{ p.p99 }}" stroke="{{ p.colour }}"/>
    <circle cx="{{ p.x }}" cy="{{ p.p50 }}" r="9" fill="{{ p.colour }}"/>
    <text x="{{ p.x }}" y="{{ p.p50 }}" dy="4">{{ p.number }}</text>
  </g>
  {% endfor %}
</svg>
<ul>
  {% for p in plot.points %}
  <li><b style="background:{{ p.colour }}">{{ p.number }}</b> {{ p.name }}</li>
  {% endfor %}
</ul>
</figure>
{% endif %}
{% for line in conclusions %}
<p>{{ line }}</p>
{% endfor %}
{% for table in tables %}
<h2>{{ table.title }}</h2>
<table>
  {% for row in table.rows %}
  <tr>
    {% for cell in row %}
    {% if loop.parent.is_first %}<th>{{ cell }}</th>{% else %}<td>{{ cell }}</td>{% endif %}
    {% endfor %}
  </tr>
  {% endfor %}
</table>
{% endfor %}
{% for finding in findings %}
<pre><b>{{ finding.heading }}</b>: {{ finding.message }}
{% for line in finding.lines %}
  {{ line }}
{% endfor %}
</pre>
{% endfor %}
</html>
)html";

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
    csv += text("{},{},{},{},{},{}", name_of(row.check), row.work->batch, row.streams_used, row.rate,
                row.concurrent_group >= 0, row.runs());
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
  Json page{{"title", "assay bench " + report.model.string()},
            {"heading", heading_of(report)},
            {"plot", plot_of(report)},
            {"conclusions", conclusions_of(report)},
            {"findings", Json::array()}};
  for (const auto& [title, table] : tables_of(report)) page["tables"].push_back({{"title", title}, {"rows", table}});
  for (const Finding& finding : all_findings(report))
    page["findings"].push_back(
        {{"heading", heading_of(finding)}, {"message", finding.message}, {"lines", lines_of(finding)}});
  return io::render_html(kBenchPage, page);
}

}  // namespace assay::cli
