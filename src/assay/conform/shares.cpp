#include "assay/conform/shares.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/conform/faults.h"
#include "assay/conform/state.h"
#include "assay/io/test_data.h"

namespace assay::conform {
namespace {

using io::Json;

// The number is limited because each share starts the engine anew.
constexpr size_t kMostShares = 64;

Share share_from(const Json& json) {
  const Json& engine = json.at("engine");
  Share share{.report = {.engine = {.name = engine.at("name"),
                                    .title = engine.at("title"),
                                    .version = engine.at("version"),
                                    .device = engine.at("device"),
                                    .settings = engine.at("settings"),
                                    .host = engine.at("host"),
                                    .library = engine.at("library"),
                                    .profile = {.name = engine.at("precision")}},
                         .without_cases = json.at("without_cases"),
                         .steps = json.at("steps")},
              .engine_survived = json.at("has_lasted")};
  for (const Json& note : json.at("notes")) share.report.notes.push_back(io::finding_from(note));
  for (const Json& cell : json.at("cells"))
    share.report.cells.push_back(
        {cell.at("op"), cell.at("type"), cell.at("cases"), cell.at("refusal"), cell.at("open")});
  for (const Json& failure : json.at("failures")) {
    share.failures.push_back({failure.at("step"), failure.at("cell"), fault_from(failure.at("first"))});
    if (failure.contains("smallest")) share.failures.back().smallest = fault_from(failure["smallest"]);
  }
  return share;
}

// Merges the shares' cells into one report. The faults are added afterwards.
Report joined(std::span<const Share> shares) {
  const auto size_of = [](const Share& share) { return share.report.cells.size(); };
  Report report = std::ranges::max_element(shares, {}, size_of)->report;
  const auto title_of = [](const engines::Info& info) {
    return text("{} {} in {}", info.title, info.version, info.profile.name);
  };
  for (const auto [index, share] : std::views::enumerate(shares)) {
    report.notes.append_range(share.report.notes);
    report.steps = std::min(report.steps, share.report.steps);
    if (share.report.cells.empty()) continue;
    if (title_of(share.report.engine) != title_of(report.engine) || size_of(share) != report.cells.size()) {
      throw Error(
          Cause::kUnavailable,
          text("the nodes differ: one has {}, and another {}", title_of(report.engine), title_of(share.report.engine)),
          "give them one version and precision, or choose among them with --ray-resource");
    }
    for (size_t i = index; i < report.cells.size(); i += shares.size()) report.cells[i] = share.report.cells[i];
  }
  remove_repeats(report.notes);
  return report;
}

}  // namespace

Json to_json(const Share& share) {
  const engines::Info& engine = share.report.engine;
  Json json{{"engine",
             {{"name", engine.name},
              {"title", engine.title},
              {"version", engine.version},
              {"device", engine.device},
              {"settings", engine.settings},
              {"host", engine.host},
              {"library", engine.library},
              {"precision", engine.profile.name}}},
            {"without_cases", share.report.without_cases},
            {"steps", share.report.steps},
            {"has_lasted", share.engine_survived},
            {"notes", Json::array()},
            {"cells", Json::array()},
            {"failures", Json::array()}};
  for (const Finding& note : share.report.notes) json["notes"].push_back(io::to_json(note));
  for (const Cell& cell : share.report.cells) {
    json["cells"].push_back(
        {{"op", cell.op}, {"type", cell.type}, {"cases", cell.cases}, {"refusal", cell.refusal}, {"open", cell.open}});
  }
  for (const auto& [step, cell, first, smallest] : share.failures) {
    json["failures"].push_back({{"step", step}, {"cell", cell}, {"first", to_json(first)}});
    if (smallest) json["failures"].back()["smallest"] = to_json(*smallest);
  }
  return json;
}

Report conform_on_ray(const Options& options, size_t most_cells) {
  if (options.rounds == 0 || options.budget || !options.state.empty())
    throw Error(Cause::kBadInput, "--ray needs --rounds, and goes with neither --budget nor --state",
                "try --rounds 10");
  const Stopwatch stopwatch;
  const size_t count = std::clamp<size_t>(most_cells, 1, kMostShares);
  std::vector jobs(count, options.ray_job());
  for (size_t index = 0; index < count; ++index)
    jobs[index].arguments.append_range(std::array{std::to_string(index), std::to_string(count)});
  const std::vector<cluster::JobResult> done = cluster::run_on_ray(options.ray, jobs, "shares of the cases");

  std::vector<Share> shares;
  for (const cluster::JobResult& each : done) shares.push_back(share_from(each.report()));
  Report report = joined(shares);
  std::vector<std::pair<const Failure*, const cluster::JobResult*>> failures;
  for (const auto [share, job] : std::views::zip(shares, done)) {
    for (const Failure& failure : share.failures) failures.emplace_back(&failure, &job);
  }
  std::ranges::stable_sort(failures, {}, [](const auto& each) { return each.first->step; });

  TakenNames taken;
  for (const auto& [failure, job] : failures) {
    const auto with_reproducer = [&] {
      Finding finding = failure->smallest.value_or(Fault()).finding;
      if (finding.reproducer.empty()) return finding;
      const Path there = finding.reproducer;
      finding.reproducer = io::fresh_test_folder(options.reproducers, there.filename().string(), taken).string();
      job->write_folder(there, finding.reproducer);
      return finding;
    };
    Cell& cell = report.cells.at(failure->cell);
    if (failure->first.finding.rule == Rule::kNone) {
      record_failure(report, cell, failure->first, [&] { return failure->smallest; }, with_reproducer);
    } else {
      record_by_key(report, cell, failure->first);
    }
  }
  report.spec_string = options.engine;
  report.seed = options.seed;
  report.seconds = stopwatch.seconds();
  report.give_verdict(std::ranges::all_of(shares, &Share::engine_survived), !options.like.empty());
  return report;
}

}  // namespace assay::conform
