#include <algorithm>
#include <ranges>
#include <utility>

#include "assay/cli/bench.h"

namespace assay::cli {
namespace {

using bench::Metric;
using bench::Ranking;
using bench::Row;

constexpr size_t kMostSteps = 12;

// With half of its spread.
std::string cell(const Row& row, Metric metric) {
  if (!is_measured(row, metric)) return "";
  const bench::Figure figure = figure_of(row, metric);
  std::string value = figure_text(metric == Metric::kMemory ? figure.value / 1e6 : figure.value);
  if (figure.series.size() < 2 || figure.value <= 0) return value;
  return text("{} ±{:.0f}%", value, 50 * (figure.high - figure.low) / figure.value);
}

std::string standing_of(const Row& row) {
  if (row.concurrent_group >= 0 && row.slowdown > 0) return text("{:.2f}× its time alone", row.slowdown);
  if (row.ranking == Ranking::kSlower) return text("{:.2f}× slower", row.slowdown);
  constexpr std::array kWords{"", "fastest", "tie"};
  return kWords.at(std::to_underlying(row.ranking));
}

// The sizes of the inputs, without that of the batch.
std::string other_sizes(const Row& row) {
  if (row.generates()) return counted(std::ssize(row.work->prompt.tokens), "token");
  std::vector<std::string> sizes;
  for (const Tensor& tensor : row.work->feeds | std::views::values) {
    const std::string own = tensor.rank() > 1 ? to_text(shape_of(std::span(tensor.dims()).subspan(1))) : "";
    if (!own.empty() && !std::ranges::contains(sizes, own)) sizes.push_back(own);
  }
  return abridge(sizes, 2);
}

}  // namespace

std::vector<std::string> labels_of(std::span<const Row> rows) {
  const bool has_models =
      std::ranges::any_of(rows, [&](const Row& row) { return row.work->path != rows[0].work->path; });
  const bool has_names = std::ranges::any_of(
      rows, [&](const Row& row) { return row.work->path.filename() != rows[0].work->path.filename(); });
  std::vector<std::string> labels;
  for (const Row& row : rows) {
    std::vector parts{row.spec};
    const auto varies = [&](const auto& part) {
      return std::ranges::any_of(
          rows, [&](const Row& other) { return other.work->path == row.work->path && part(other) != part(row); });
    };
    if (has_models) parts.push_back((has_names ? row.work->path.filename() : row.work->path).string());
    if (varies([](const Row& each) { return each.work->batch; })) parts.push_back(text("batch {}", row.work->batch));
    if (varies(other_sizes)) parts.push_back(other_sizes(row));
    if (row.streams_used > 1) parts.push_back(counted(row.streams_used, "stream"));
    if (varies([](const Row& each) { return each.rate; })) parts.push_back(text("{:.10g}/s", row.rate));
    if (row.concurrent_group >= 0) parts.emplace_back("together");
    labels.push_back(join(parts, ", "));
  }
  return labels;
}

std::string describe(const bench::Machine& machine) {
  std::vector parts{text("{} of {}", counted(machine.cores, "core"), machine.cpu)};
  if (machine.physical_cores != machine.cores) parts.push_back(text("{} physical", machine.physical_cores));
  if (machine.little_cores > 0) parts.push_back(text("{} little", machine.little_cores));
  if (machine.cpu_limit > 0) parts.push_back(text("limited to {:.3g}", machine.cpu_limit));
  if (machine.memory_limit > 0) parts.push_back(text("limited to {}", in_short(machine.memory_limit, "B")));
  if (!machine.governor.empty()) parts.push_back("governor " + machine.governor);
  return text("{}: {}; {}", machine.host.empty() ? "machine" : machine.host, join(parts, ", "),
              join(machine.features, " "));
}

std::vector<std::string> heading_of(const bench::Report& report) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& line) {
    if (!std::ranges::contains(lines, line)) lines.push_back(line);
  };
  for (const bench::Machine& machine : report.machines) add(describe(machine));
  for (const Row& row : report.rows) add(text("{}: {}", row.work->path.string(), row.work->shapes()));
  std::vector<std::string> titles;
  for (const Row& row : report.rows | std::views::filter(&Row::is_timed)) {
    const std::string title = text("{} {} on {}", row.engine.title, row.engine.version, row.engine.device);
    if (!std::ranges::contains(titles, title)) titles.push_back(title);
  }
  if (!titles.empty()) add(join(titles, ", "));
  const std::array scenarios{"each request after the last", "offline",
                             "Poisson arrivals, timed from when each was due"};
  add(text("{}; {} in turns, of {:.3g} s each; ± is half the range of the rounds",
           scenarios.at(std::to_underlying(report.scenario)), counted(report.plan.rounds, "round"),
           report.plan.seconds / static_cast<double>(report.plan.rounds)));
  return lines;
}

Table speed_table(std::span<const Row> rows) {
  Table table{{"engine", "precision", "outputs", "p50 ms", "p90 ms", "p99 ms", "max ms", "samples/s", ""}};
  const bool generates = std::ranges::any_of(rows, &Row::generates);
  if (generates)
    table[0] = {"engine", "precision", "outputs",  "step p50 ms",    "p90 ms",
                "p99 ms", "max ms",    "tokens/s", "first token ms", ""};
  for (const auto& [row, label] : std::views::zip(rows, labels_of(rows))) {
    const bool has_run = row.is_timed() || row.check == bench::Check::kWrong;
    table.push_back({label, row.is_timed() ? row.engine.profile.name : "",
                     std::string(has_run ? name_of(row.check) : "not run"), cell(row, Metric::kP50),
                     cell(row, Metric::kP90), cell(row, Metric::kP99), cell(row, Metric::kMax),
                     cell(row, Metric::kThroughput), standing_of(row)});
    if (generates)
      table.back().insert(table.back().end() - 1, row.first_token_ms() > 0 ? figure_text(row.first_token_ms()) : "");
  }
  return table;
}

Table cost_table(std::span<const Row> rows) {
  Table table{{"engine", "load ms", "first result ms", "CPU cores", "peak MB", "warm-up runs", "timed runs"}};
  for (const auto& [row, label] : std::views::zip(rows, labels_of(rows))) {
    if (!row.is_timed()) continue;
    table.push_back({label, cell(row, Metric::kLoad), cell(row, Metric::kFirst), cell(row, Metric::kCpu),
                     cell(row, Metric::kMemory), std::to_string(row.warm_up_runs), std::to_string(row.runs())});
  }
  return table;
}

Table profile_table(const Row& row) {
  std::vector<bench::Step> steps = row.steps;
  std::ranges::stable_sort(steps, std::greater{}, [](const bench::Step& step) { return step.kernel.seconds; });
  double total = 0;
  for (const bench::Step& step : steps) total += step.kernel.seconds;
  Table table{{"ms", "share", "kernel", "nodes"}};
  const auto add = [&](double seconds, const std::string& kernel, const std::string& nodes) {
    table.push_back(
        {figure_text(1e3 * seconds), text("{:.1f}%", total > 0 ? 100 * seconds / total : 0), kernel, nodes});
  };
  double rest = total;
  for (const auto& [kernel, nodes] : steps | std::views::take(kMostSteps)) {
    const bool is_plain = kernel.form.empty() || kernel.form == "CPUExecutionProvider";
    add(kernel.seconds, is_plain ? kernel.op : text("{} ({})", kernel.op, kernel.form),
        nodes.empty() ? "(the engine's own)" : abridge(nodes, 4));
    rest -= kernel.seconds;
  }
  if (steps.size() > kMostSteps) add(rest, text("{} more", steps.size() - kMostSteps), "");
  return table;
}

std::vector<Finding> findings_of(std::span<const Row> rows) {
  std::vector<Finding> findings;
  std::vector<std::vector<std::string>> sayers;
  for (const auto& [row, label] : std::views::zip(rows, labels_of(rows))) {
    for (const Finding& finding : row.findings) {
      const auto is_same = [&](const Finding& other) {
        return other.message == finding.message && other.details == finding.details;
      };
      const size_t place = std::ranges::find_if(findings, is_same) - findings.begin();
      if (place == findings.size()) findings.push_back(finding);
      sayers.resize(findings.size());
      sayers[place].push_back(label);
    }
  }
  for (const auto [finding, labels] : std::views::zip(findings, sayers))
    finding.message =
        text("{}{}: {}", labels[0], labels.size() > 1 ? text(" and {} more", labels.size() - 1) : "", finding.message);
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

std::vector<std::string> conclusions_of(const bench::Report& report) {
  std::vector<std::string> lines;
  for (const auto& [spec, apart, together] : report.concurrent_groups) {
    if (together > 0)
      lines.push_back(text("{}: the models take {} in one process, and {} in one each", spec, in_short(together, "B"),
                           in_short(apart, "B")));
  }
  const auto ranked = [](const Row& row) { return row.ranking != Ranking::kUnranked; };
  if (std::ranges::none_of(report.rows, ranked)) return lines;
  lines.push_back(text("ranked by {}; a tie is a difference within the noise",
                       bench::kMetrics.at(std::to_underlying(report.ranked_by))));
  const auto precision = [](const Row& row) { return row.engine.profile.name; };
  const std::string first = precision(*std::ranges::find_if(report.rows, ranked));
  if (std::ranges::any_of(report.rows, [&](const Row& row) { return ranked(row) && precision(row) != first; }))
    lines.emplace_back("the rows differ in precision, and each was held only to its own");
  return lines;
}

}  // namespace assay::cli
