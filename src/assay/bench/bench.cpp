#include "assay/bench/bench.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/bench/baseline.h"
#include "assay/bench/checker.h"
#include "assay/bench/profile.h"
#include "assay/engines/compiled.h"
#include "assay/io/model_file.h"

namespace assay::bench {
namespace {

constexpr size_t kMostRows = 512;
constexpr double kMostStreams = 1024;
constexpr double kMostRequests = 2e7;
constexpr double kMostSeconds = 86'400;
constexpr int64_t kFewestForTail = 100;
constexpr double kUnsteady = 1.3;

// Returns {0} for a flag that is not given, so that loops over its values run once.
std::vector<double> numbers_in(const std::vector<std::string>& lists, std::string_view flag, double most,
                               bool are_whole = true) {
  std::vector<double> numbers;
  for (const std::string& part : split(join(lists, ","), ',')) {
    if (lists.empty()) break;
    const double number = parse_number(trim(part)).value_or(0);
    if (!(number > 0 && number <= most) || (are_whole && number != std::floor(number)))
      bad_input("{} takes {}numbers above 0 and up to {}, joined by commas, and not \"{}\"", flag,
                are_whole ? "whole " : "", most, part);
    if (!std::ranges::contains(numbers, number)) numbers.push_back(number);
  }
  return numbers.empty() ? std::vector{0.0} : numbers;
}

Scenario scenario_of(const Options& options) {
  const std::string name = options.scenario.empty() && !options.rates.empty() ? "server" : options.scenario;
  const size_t place = choice_among("--scenario", name.empty() || name == "single-stream" ? "single" : name,
                                    {kScenarios.begin(), kScenarios.end()});
  if ((name == "server") == options.rates.empty())
    bad_input("the server scenario goes with --rate, in requests a second");
  return static_cast<Scenario>(place);
}

// The values of --shape for each combination of the sweeps.
std::vector<std::vector<std::string>> shape_sets(const Options& options) {
  std::vector<std::vector<std::string>> sets{options.inputs.shapes};
  for (const std::string& sweep : options.sweeps) {
    const size_t mark = sweep.find_last_of(":=");
    if (mark == std::string::npos || mark + 1 == sweep.size() || !options.inputs.path.empty())
      throw Error(Cause::kBadInput, text("cannot sweep \"{}\"", sweep),
                  "for generated inputs, write seq=16,64,256 or x:1x3x224x224,1x3x448x448");
    std::vector<std::vector<std::string>> wider;
    for (const std::vector<std::string>& set : sets) {
      for (const std::string& size : split(sweep.substr(mark + 1), ','))
        wider.emplace_back(set).push_back(sweep.substr(0, mark + 1) + size);
    }
    sets = std::move(wider);
    if (sets.size() > kMostRows) bad_input("the sweeps make over {} rows", kMostRows);
  }
  return sets;
}

// A model given with --with takes only those values of --shape that fit its own inputs.
std::shared_ptr<const Workload> companion_of(const Path& path, const inputs::Options& given) {
  const Model model = io::load_in_order(path);
  inputs::Options own{.seed = given.seed};
  for (const std::string& shape : given.shapes) {
    try {
      inputs::apply_shapes(*model.graph, {shape});
      own.shapes.push_back(shape);
    } catch (const Error&) {
      continue;
    }
  }
  return workload_of(path, model, own, 0);
}

class Planner {
 public:
  Planner(const Options& options, Report& report) : options_(options), report_(report) {
    const Model model = io::load_in_order(options.model);
    for (const std::string& path : options.companions) companions_.push_back(companion_of(path, options.inputs));
    for (const auto& [set, shapes] : std::views::enumerate(shape_sets(options))) {
      for (const double batch : numbers_in(options.batches, "--batch", INT32_MAX)) {
        inputs::Options inputs = options.inputs;
        inputs.shapes = shapes;
        const int64_t size = std::llround(batch);
        const auto work = options.rates.empty() ? generation_or_workload_of(options.model, model, inputs, size)
                                                : workload_of(options.model, model, inputs, size);
        report.findings.append_range(work->notes);
        for (const double rate : numbers_in(options.rates, "--rate", kMostRequests / options.plan.seconds, false))
          add_engines(work, rate, text("{} {} {}", set, report.scenario == Scenario::kOffline ? 0 : batch, rate));
      }
    }
  }

  // The rows that are ranked against each other.
  std::map<std::string, std::vector<size_t>> groups;

 private:
  void add_engines(const std::shared_ptr<const Workload>& work, double rate, const std::string& group) {
    for (const std::string& engine : engines::with_compiled_file(options_.engines, options_.compiled)) {
      engines::require_fit_for(engines::Purpose::kTime, engines::Spec::parse(engine));
      std::vector<std::string> seen;
      for (const double threads : numbers_in(options_.threads, "--threads", kMostStreams)) {
        const std::string spec = with_threads(engine, std::llround(threads));
        if (std::ranges::contains(seen, spec)) continue;
        seen.push_back(spec);
        for (const double streams : numbers_in(options_.streams, "--streams", kMostStreams))
          add(with_streams({work, spec, std::llround(streams), rate}), group);
      }
    }
  }

  // Some engines run requests at once only if they are told how many.
  [[nodiscard]] Setup with_streams(Setup setup) const {
    const engines::Spec spec = engines::Spec::parse(setup.spec);
    const engines::Threading& threading = engines::descriptor_of(spec.name).threading;
    const bool chooses = std::ranges::any_of(threading.options_that_set_streams,
                                             [&](const std::string& key) { return spec.options.contains(key); });
    if (setup.streams == 0 && (!chooses || report_.scenario == Scenario::kSingle))
      setup.streams = report_.scenario == Scenario::kOffline ? report_.machines[0].usable_cores() : 1;
    if (!threading.streams_option.empty() && !chooses && setup.streams > 1)
      setup.spec = spec.with_option(text("{}={}", threading.streams_option, setup.streams));
    return setup;
  }

  void add(Setup setup, const std::string& group) {
    if (report_.rows.size() >= kMostRows) bad_input("the sweeps make over {} rows", kMostRows);
    std::vector works{setup.work};
    works.append_range(companions_);
    for (const auto& [index, work] : std::views::enumerate(works)) {
      setup.work = work;
      groups[text("{} {}", group, index)].push_back(report_.rows.size());
      report_.rows.push_back({setup});
    }
    if (companions_.empty()) return;
    setup.concurrent_group = static_cast<int>(report_.concurrent_groups.size());
    report_.concurrent_groups.push_back({setup.spec});
    for (const auto& work : works) {
      setup.work = work;
      report_.rows.push_back({setup});
    }
  }

  const Options& options_;
  Report& report_;
  std::vector<std::shared_ptr<const Workload>> companions_;
};

bool is_overloaded(const Row& row) {
  return static_cast<double>(row.backlog) > std::max(10.0, 0.05 * static_cast<double>(row.runs()));
}

void add_warnings(Row& row, const Report& report) {
  // No machine is found for an engine that is a remote server.
  const auto machine = std::ranges::find(report.machines, row.engine.host, &Machine::host);
  const int64_t threads = parse_integer(engines::Spec::parse(row.spec).take("threads")).value_or(0);
  if (machine != report.machines.end() && threads > machine->usable_cores())
    row.findings.push_back({.rule = Rule::kSpoiledTiming,
                            .severity = Severity::kWarning,
                            .message = text("{} threads share {}", threads, counted(machine->usable_cores(), "core")),
                            .help = "give it no more threads than cores"});
  if (row.streams > row.streams_used)
    row.findings.push_back({.rule = Rule::kOneStream,
                            .severity = Severity::kNote,
                            .message = "assay gives this engine one request at a time"});
  if (is_overloaded(row))
    row.findings.push_back(
        {.rule = Rule::kOverloaded,
         .severity = Severity::kWarning,
         .message = text("it cannot keep up with {:.10g} requests a second: {} still waited at the end", row.rate,
                         row.backlog),
         .help = "its latencies grow for as long as it runs; lower --rate, or raise --streams"});
  if (const Figure p50 = figure_of(row, Metric::kP50);
      row.rate == 0 && row.concurrent_group < 0 && p50.high > kUnsteady * p50.low)
    row.findings.push_back(
        {.rule = Rule::kUnsteady,
         .severity = Severity::kNote,
         .message = text("its p50 went from {:.3g} to {:.3g} ms between rounds", p50.low, p50.high),
         .help = "something else may be using the machine; more --rounds and --seconds sharpen the ranking"});
}

void add_machines(Report& report) {
  for (const Row& row : report.rows) {
    if (!row.has_resource_figures() || std::ranges::contains(report.machines, row.engine.host, &Machine::host))
      continue;
    const StartedEngine started(row, report.plan);
    report.machines.push_back(machine_of([&](const auto& paths) { return started.engine->read_system(paths); }));
    report.machines.back().host = row.engine.host;
  }
  const auto is_here = [](const Row& row) {
    return row.engine.host.empty() || engines::descriptor_of(row.engine.name).is_service();
  };
  if (std::ranges::none_of(report.rows, is_here) && report.machines.size() > 1)
    report.machines.erase(report.machines.begin());
  for (const Machine& machine : report.machines) report.findings.append_range(warnings_on(machine));
}

// The rows of a concurrent group directly follow the rows of the same models run alone, in the same order.
void compare_with_solo_runs(Report& report) {
  for (const auto [index, group] : std::views::enumerate(report.concurrent_groups)) {
    std::vector<const Row*> members;
    const auto size = std::ranges::count(report.rows, index, &Row::concurrent_group);
    for (Row& row : report.rows | std::views::filter([&](const Row& each) { return each.concurrent_group == index; })) {
      const Row& alone = *(&row - size);
      if (!row.is_timed() || !alone.is_timed()) continue;
      members.push_back(&row);
      if (!is_overloaded(alone))
        row.slowdown = figure_of(row, Metric::kP50).value / figure_of(alone, Metric::kP50).value;
      group.bytes_apart += figure_of(alone, Metric::kMemory).value;
    }
    if (std::ssize(members) == size) group.bytes_together = memory_together(members, report.plan);
  }
}

}  // namespace

std::string with_threads(const std::string& spec, int64_t threads) {
  const engines::Spec parsed = engines::Spec::parse(spec);
  if (threads <= 0 || !engines::descriptor_of(parsed.name).threading.takes_threads) return spec;
  return parsed.with_option(text("threads={}", threads));
}

Report bench(const Options& options) {
  if (options.plan.rounds < 1 || options.plan.rounds > 10'000) bad_input("--rounds must be from 1 to 10000");
  if (options.plan.seconds > kMostSeconds) bad_input("--seconds may be at most {}, which is a day", kMostSeconds);
  if (!options.companions.empty() && !options.compiled.empty()) bad_input("--with is for ONNX files alone");
  if (options.inputs.scenario.steps > 0 && !options.rates.empty())
    bad_input("--rate is for single runs, and not for --steps");
  std::optional<Baseline> baseline;
  if (!options.baseline.empty()) baseline.emplace(options.baseline);
  Report report{.model = options.model,
                .scenario = scenario_of(options),
                .plan = options.plan,
                .machines = {machine_of(read_own_system)}};
  const Planner planner(options, report);
  measure(report.rows, options.plan);
  add_machines(report);
  compare_with_solo_runs(report);

  Checker checker(options.plan.limits);
  for (Row& row : report.rows) {
    if (!options.skips_verify) checker.check(row);
    report.is_complete &= row.is_timed() && row.check != Check::kIncomplete;
    if (!row.is_timed()) continue;
    add_warnings(row, report);
    if (options.profiles && row.concurrent_group < 0) profile(row, options.plan);
    remove_repeats(row.findings);
  }
  const auto is_short = [](const Row& row) { return row.is_timed() && row.runs() < kFewestForTail; };
  if (const auto count = std::ranges::count_if(report.rows, is_short); count > 0) {
    report.findings.push_back({.rule = Rule::kFewRuns,
                               .severity = Severity::kNote,
                               .message = text("in {} with fewer than {} runs, p99 is only the slowest run",
                                               counted(count, "row"), kFewestForTail),
                               .help = "raise --seconds"});
  }
  remove_repeats(report.findings);

  const bool has_streams = std::ranges::any_of(report.rows, [](const Row& row) { return row.streams_used > 1; });
  if (report.scenario == Scenario::kOffline || has_streams) report.ranked_by = Metric::kThroughput;
  if (report.scenario == Scenario::kServer) report.ranked_by = Metric::kP99;
  for (const std::vector<size_t>& group : planner.groups | std::views::values)
    rank(std::vector(std::from_range, group | std::views::transform([&](size_t i) { return &report.rows[i]; })),
         report.ranked_by);
  if (baseline) baseline->compare(report, options.most_slowdown / 100);
  return report;
}

}  // namespace assay::bench
