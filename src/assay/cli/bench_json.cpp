#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "assay/cli/bench.h"

namespace assay::cli {
namespace {

using bench::Metric;

constexpr std::array kCheckWords{"ok", "not-verified", "incomplete", "wrong"};

Datum step_record(const bench::Step& step) {
  return record("Step", "A kernel of the engine's own graph.",
                {{"kernel", step.kernel.name, "The engine's name for it"},
                 {"op", step.kernel.op, "Its operator"},
                 {"form", step.kernel.form, "The implementation or the provider that ran it"},
                 {"ms", 1e3 * step.kernel.seconds, "Its time in one run"},
                 {"nodes", step.nodes, "Your nodes in it"}});
}

Datum party_record(const bench::ConcurrentGroup& group) {
  return record("Party", "The memory of models that ran at the same time.",
                {{"spec", group.spec, "The engine, as it was given"},
                 {"bytes_apart", group.bytes_apart, "With a process for each model"},
                 {"bytes_together", positive_or_null(group.bytes_together), "In one process; null if not known"}});
}

}  // namespace

std::string_view name_of(bench::Check check) { return kCheckWords.at(std::to_underlying(check)); }

Datum check_word(bench::Check check) { return one_of("Check", kCheckWords, check); }

Datum machine_record(const bench::Machine& machine) {
  return record("Machine", "A machine on which something was timed.",
                {{"host", machine.host, "Empty for this one"},
                 {"cpu", machine.cpu, "The processor's name"},
                 {"kernel", machine.kernel, "The version of Linux"},
                 {"features", machine.features, "The vector units, as Linux names them"},
                 {"vnni", machine.has_vnni, "Whether it has VNNI, or Arm's dot product"},
                 {"cores", machine.cores, "Those that the process may use"},
                 {"physical_cores", machine.physical_cores, "The same, without hyper-threads"},
                 {"little_cores", machine.little_cores, "Those well below the fastest"},
                 {"governor", machine.governor, "What sets the clock rate"},
                 {"memory_bytes", machine.memory_bytes, "Its memory"},
                 {"cpu_limit", positive_or_null(machine.cpu_limit), "A container's limit, in cores"},
                 {"memory_limit", positive_or_null(machine.memory_limit), "A container's limit, in bytes"},
                 {"busy_cores", machine.busy_cores, "Those busy with other work while nothing was timed"}});
}

Datum timed_run_record(const bench::Row& row) {
  constexpr std::array kStandings{"", "fastest", "tie", "slower"};
  std::array<double, bench::kMetrics.size()> values{};
  std::vector<std::pair<std::string, std::vector<double>>> spreads;
  std::vector<std::pair<std::string, std::vector<double>>> series;
  for (const auto [index, name] : std::views::enumerate(bench::kMetrics)) {
    if (!is_measured(row, static_cast<Metric>(index))) continue;
    const bench::Figure figure = figure_of(row, static_cast<Metric>(index));
    values.at(index) = figure.value;
    spreads.emplace_back(name, std::vector{figure.low, figure.high});
    series.emplace_back(name, figure.series);
  }
  const auto figure = [&](Metric metric, std::string_view description) {
    const size_t index = std::to_underlying(metric);
    return io::Key{bench::kMetrics.at(index), or_null(is_measured(row, metric), values.at(index)), description};
  };
  const Datum latency = record("Latency", "The times of single requests, in milliseconds.",
                               {figure(Metric::kP50, "The median"), figure(Metric::kP90, "The 90th percentile"),
                                figure(Metric::kP99, "The 99th percentile"), figure(Metric::kMax, "The longest"),
                                figure(Metric::kMean, "The mean")});
  return record(
      "TimedRun", "One row of `bench`. Its figures are null if it could not be timed.",
      {{"engine", engine_record(row.engine), "What was timed"},
       {"spec", row.spec, "The value for `--engine`"},
       {"model", row.work ? row.work->path : Path(), "The file"},
       {"shapes", row.work ? row.work->shapes() : "", "The inputs' types and shapes, as text"},
       {"batch", row.work ? row.work->batch : 0, "The samples in one request"},
       {"streams", row.streams_used, "The requests that ran at once"},
       {"rate", row.rate, "Requests a second, or 0 for each after the last"},
       {"together", row.concurrent_group >= 0, "Whether another model ran beside it"},
       {"verdict", check_word(row.check), "That of `verify` on the engine"},
       {"standing", one_of("Standing", kStandings, row.ranking), "Empty if it is not ranked"},
       {"slowdown", positive_or_null(row.slowdown),
        "Its cost over that of the fastest, or if `together` over its own alone"},
       {"runs", row.runs(), "How many were timed"},
       {"warm_up_runs", row.warm_up_runs, "How many came before those"},
       {"backlog", row.backlog, "The requests that still waited at the end"},
       {"latency_ms", latency, "The time of a request"},
       figure(Metric::kThroughput, "Samples a second"),
       {"first_token_ms", positive_or_null(row.first_token_ms()), "Of a decoder: the median time of its prefill"},
       {"tokens_per_s", or_null(row.first_token_ms() > 0, values.at(std::to_underlying(Metric::kThroughput))),
        "Of a decoder: the tokens that its steps give in a second. Its latencies are those of the steps"},
       figure(Metric::kCpu, "The cores that it kept busy"),
       figure(Metric::kLoad, "The time to load the model"),
       figure(Metric::kFirst, "The time to the first result"),
       figure(Metric::kMemory, "The most that the engine's process took"),
       {"spread", or_null(!spreads.empty(), map_of(spreads)),
        "For each of those ten figures, its lowest and its highest value"},
       {"series", or_null(!series.empty(), map_of(series)), "For each of them, its value in each round or start"},
       {"findings", finding_list(row.findings), "Those on this row"},
       {"profile", only_if(!row.steps.empty(), list_of(row.steps, step_record)), "With `--profile`"}});
}

Datum bench_report(const bench::Report& report) {
  return record(
      "BenchReport", "",
      {{"model", report.model, "The file"},
       digest_key(),
       {"scenario", one_of("Scenario", bench::kScenarios, report.scenario), "How requests arrived"},
       {"ranked_by", bench::kMetrics.at(std::to_underlying(report.ranked_by)), "`p50`, `p99` or `throughput`"},
       {"rounds", report.plan.rounds, "The turns that each row had"},
       {"seconds", report.plan.seconds, "How long each row was timed"},
       {"machines", list_of(report.machines, machine_record), "Where the engines ran"},
       {"runs", list_of(report.rows, timed_run_record), "One for each row"},
       {"parties", list_of(report.concurrent_groups, party_record), "With `--with`, one for each engine"},
       {"findings", finding_list(report.findings), "Those on no one row"}});
}

// Not every profiler tells when a kernel began, so they are laid end to end.
std::string in_chrome_trace(const bench::Report& report) {
  Json events = Json::array();
  for (const auto [index, label] : std::views::enumerate(labels_of(report.rows))) {
    events.push_back({{"ph", "M"}, {"name", "process_name"}, {"pid", index + 1}, {"args", {{"name", label}}}});
    double start = 0;
    for (const auto& [kernel, nodes] : report.rows[index].steps) {
      events.push_back({{"ph", "X"},
                        {"name", nodes.empty() ? kernel.name : nodes[0]},
                        {"cat", kernel.op},
                        {"pid", index + 1},
                        {"tid", 1},
                        {"ts", start},
                        {"dur", 1e6 * kernel.seconds},
                        {"args", {{"kernel", kernel.name}, {"form", kernel.form}, {"nodes", nodes}}}});
      start += 1e6 * kernel.seconds;
    }
  }
  return Json{{"traceEvents", events}}.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace assay::cli
