#include <nlohmann/json.hpp>
#include <ranges>
#include <utility>

#include "assay/cli/bench.h"

namespace assay::cli {

using bench::Metric;

Json to_json(const bench::Machine& machine) {
  const auto limit = [](double value) { return value > 0 ? Json(value) : Json(); };
  return {{"host", machine.host},
          {"cpu", machine.cpu},
          {"kernel", machine.kernel},
          {"features", machine.features},
          {"vnni", machine.has_vnni},
          {"cores", machine.cores},
          {"physical_cores", machine.physical_cores},
          {"little_cores", machine.little_cores},
          {"governor", machine.governor},
          {"memory_bytes", machine.memory_bytes},
          {"cpu_limit", limit(machine.cpu_limit)},
          {"memory_limit", limit(machine.memory_limit)},
          {"busy_cores", machine.busy_cores}};
}

Json to_json(const bench::Row& row) {
  constexpr std::array kStandings{"", "fastest", "tie", "slower"};
  Json json{{"engine", to_json(row.engine)},
            {"spec", row.spec},
            {"model", row.work->path.string()},
            {"shapes", row.work->shapes()},
            {"batch", row.work->batch},
            {"streams", row.streams_used},
            {"rate", row.rate},
            {"together", row.party >= 0},
            {"verdict", name_of(row.check)},
            {"standing", kStandings.at(std::to_underlying(row.standing))},
            {"slowdown", row.slowdown > 0 ? Json(row.slowdown) : Json()},
            {"runs", row.runs()},
            {"warm_up_runs", row.warm_up_runs},
            {"backlog", row.backlog}};
  Json spread;
  Json series;
  for (const auto [index, name] : std::views::enumerate(bench::kMetrics)) {
    const auto metric = static_cast<Metric>(index);
    Json& place = metric <= Metric::kMean ? json["latency_ms"][name] : json[name];
    if (!is_measured(row, metric)) continue;
    const bench::Figure figure = figure_of(row, metric);
    place = figure.value;
    spread[name] = {figure.low, figure.high};
    series[name] = figure.series;
  }
  json["spread"] = spread;
  json["series"] = series;
  json["findings"] = to_json(row.findings);
  for (const auto& [kernel, nodes] : row.steps)
    json["profile"].push_back({{"kernel", kernel.name},
                               {"op", kernel.op},
                               {"form", kernel.form},
                               {"ms", 1e3 * kernel.seconds},
                               {"nodes", nodes}});
  return json;
}

Json to_json(const bench::Report& report) {
  Json json{{"model", report.model.string()},
            {"scenario", bench::kScenarios.at(std::to_underlying(report.scenario))},
            {"ranked_by", bench::kMetrics.at(std::to_underlying(report.ranked_by))},
            {"rounds", report.plan.rounds},
            {"seconds", report.plan.seconds},
            {"machines", Json::array()},
            {"runs", Json::array()},
            {"parties", Json::array()},
            {"findings", to_json(report.findings)}};
  for (const bench::Machine& machine : report.machines) json["machines"].push_back(to_json(machine));
  for (const bench::Row& row : report.rows) json["runs"].push_back(to_json(row));
  for (const auto& [spec, apart, together] : report.parties)
    json["parties"].push_back(
        {{"spec", spec}, {"bytes_apart", apart}, {"bytes_together", together > 0 ? Json(together) : Json()}});
  return json;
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
