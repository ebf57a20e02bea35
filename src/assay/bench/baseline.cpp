#include "assay/bench/baseline.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "assay/io/json.h"

namespace assay::bench {
namespace {

constexpr std::array kCompared{Metric::kP50, Metric::kP99, Metric::kThroughput, Metric::kMemory};
constexpr int64_t kFewestToCompareTails = 1000;

std::string key_of(const std::string& spec, const std::string& shapes, const std::string& scenario, int64_t streams,
                   double rate, bool is_together) {
  return text("{}|{}|{}|{}|{}|{}", spec, shapes, scenario, streams, rate, is_together);
}

std::string amount(double value, Metric metric) {
  if (metric == Metric::kMemory) return in_short(value, "B");
  return text("{:.4g}{}", value, metric == Metric::kThroughput ? " a second" : " ms");
}

}  // namespace

Baseline::Baseline(const Path& path) : path_(path) {
  const std::string help = "a baseline is what `assay bench --json-file PATH` writes";
  io::read_json_file(path, "report of `assay bench`", help, [&](const io::Json& report) {
    if (report.at("format") != 1)
      throw Error(Cause::kBadInput, text("{} is from a later assay", path.string()), "update assay");
    cpu_ = report.at("machines").at(0).at("cpu");
    cores_ = report.at("machines").at(0).at("cores");
    for (const io::Json& run : report.at("runs")) {
      if (run.at("series").is_null()) continue;
      Entry& entry = entries_.emplace_back(Path(run.at("model").get<std::string>()).filename(),
                                           key_of(run.at("spec"), run.at("shapes"), report.at("scenario"),
                                                  run.at("streams"), run.at("rate"), run.at("together")),
                                           run.at("runs"));
      for (const Metric metric : kCompared) {
        const char* name = kMetrics.at(std::to_underlying(metric));
        if (run["series"].contains(name)) entry.series[metric] = run["series"][name].get<std::vector<double>>();
      }
    }
  });
}

void Baseline::compare(Report& report, double share) const {
  if (const Machine& machine = report.machines.at(0); machine.cpu != cpu_ || machine.cores != cores_) {
    report.findings.push_back(
        {.rule = Rule::kOtherMachine,
         .severity = Severity::kWarning,
         .message = text("{} was measured on {} of {}", path_.string(), counted(cores_, "core"), cpu_),
         .help = "a difference may be the machine's; measure both on one"});
  }
  for (Row& row : report.rows) {
    if (!row.is_timed()) continue;
    const std::string key = key_of(row.spec, row.work->shapes(), kScenarios.at(std::to_underlying(report.scenario)),
                                   row.streams_used, row.rate, row.concurrent_group >= 0);
    // The model's file may have been renamed, so its name only decides between rows that are otherwise alike.
    auto old = std::ranges::find_if(
        entries_, [&](const Entry& each) { return each.key == key && each.model == row.work->path.filename(); });
    if (old == entries_.end()) old = std::ranges::find(entries_, key, &Entry::key);
    if (old == entries_.end()) {
      report.is_complete = false;
      row.findings.push_back(
          {.rule = Rule::kNoBaseline,
           .severity = Severity::kWarning,
           .message = text("{} has no row with this engine, these shapes and this scenario", path_.string()),
           .help = "give the flags that it was made with, or write it anew"});
      continue;
    }
    Finding finding{.rule = Rule::kRegression,
                    .help = "--profile shows where the time goes; if the change is meant, write the baseline anew"};
    for (const auto& [metric, before] : old->series) {
      if (metric == Metric::kP99 && std::min(old->runs, row.runs()) < kFewestToCompareTails) continue;
      const std::vector<double> now = figure_of(row, metric).series;
      const bool is_inverse = metric == Metric::kThroughput;
      // Memory hardly varies, and a slow engine gives only one figure of it.
      const bool is_worse =
          metric == Metric::kMemory
              ? !before.empty() && std::ranges::min(now) > (1 + share) * std::ranges::max(before)
              : is_significantly_higher(is_inverse ? before : now, is_inverse ? now : before, 1 + share, false);
      if (is_worse)
        finding.details.push_back(text("{} went from {} to {}",
                                       metric == Metric::kMemory ? "memory" : kMetrics.at(std::to_underlying(metric)),
                                       amount(median_of(before), metric), amount(median_of(now), metric)));
    }
    if (finding.details.empty()) continue;
    finding.message =
        text("it is worse than in {}, by more than {:.3g}% and more than the noise", path_.string(), 100 * share);
    row.findings.push_back(finding);
  }
}

}  // namespace assay::bench
