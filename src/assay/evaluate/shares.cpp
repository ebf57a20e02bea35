#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "assay/base/files.h"
#include "assay/evaluate/measure.h"
#include "assay/io/json.h"

// Spreads the examples over Ray. A task gets the files of its share, and a plan that lists them with their labels,
// since classes that are numbered by their folders would get other numbers among fewer files.
namespace assay::evaluate {
namespace {

using io::Json;
using metrics::Example, metrics::Examples;

constexpr size_t kMostShares = 64, kFewestInShare = 100;

// JSON has no infinity.
Json exact_number(double value) { return std::isfinite(value) ? Json(value) : Json(text("{}", value)); }
double number_in(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

Json json_of(const Measurement& measurement) {
  Json tallies = Json::array();
  for (const auto [tally, distance] : std::views::zip(measurement.tallies, measurement.distances)) {
    Json sums = Json::array();
    Json hits = Json::array();
    for (const auto& [place, amount] : tally.sums) sums.push_back({place, exact_number(amount)});
    for (const auto& [score, label, matched, ignored] : tally.hits)
      hits.push_back({exact_number(score), label, matched, ignored});
    tallies.push_back({tally.example, tally.image_id, exact_number(distance), sums, hits});
  }
  return {{"tallies", tallies}, {"not_finite", measurement.not_finite}, {"output_errors", measurement.output_errors}};
}

Measurement measurement_in(const Json& json) {
  Measurement measurement{.not_finite = json.at("not_finite"), .output_errors = json.at("output_errors")};
  for (const Json& each : json.at("tallies")) {
    metrics::Tally& tally =
        measurement.tallies.emplace_back(metrics::Tally{.image_id = each.at(1), .example = each.at(0)});
    measurement.distances.push_back(number_in(each.at(2)));
    for (const Json& sum : each.at(3)) tally.sums.emplace_back(sum.at(0), number_in(sum.at(1)));
    for (const Json& hit : each.at(4))
      tally.hits.push_back({static_cast<float>(number_in(hit.at(0))), hit.at(1), hit.at(2), hit.at(3)});
  }
  return measurement;
}

// An example's name is its path, which starts differently on a node.
std::string key_of(const Example& example, const Path& root) {
  return Path(example.name).lexically_relative(root.parent_path());
}

}  // namespace

std::vector<Measurement> measure_on_ray(const Options& options, const metrics::Task& task, const Examples& examples,
                                        size_t runners) {
  const Path& root = options.quality.data.inputs.path;
  const size_t count = examples.all.size();
  const size_t size = std::max(kFewestInShare, (count + kMostShares - 1) / kMostShares);
  Options sent = options;
  sent.quality.task.task = metrics::kTasks.at(std::to_underlying(task.kind));
  const ScratchFolder plans;
  std::vector<cluster::Job> jobs;
  for (size_t first = 0; first < count; first += size) {
    cluster::Job& job = jobs.emplace_back(options.job_for(sent));
    std::erase(job.files, root);
    std::set<Path> files;
    const auto listed = [&](const Examples& some) {
      Json list = Json::array();
      for (const Example& example : some.all) {
        list.push_back({key_of(example, root), example.labels, example.cells});
        files.insert(example.file);
        if (const Path label = task.label_file(example); !label.empty()) files.insert(label);
      }
      return list;
    };
    const Json plan{{"clues", listed(examples.part(0, metrics::kClueSamples))},
                    {"examples", listed(examples.part(first, size))}};
    job.files.append_range(files);
    const Path file = Path(plans.path()) / text("{}.json", jobs.size());
    write_file(file, io::dump_json(plan));
    job.arguments.append_range(std::array{std::string("--plan"), job.send(file)});
  }
  std::vector<Measurement> all(runners);
  const std::vector<cluster::JobResult> results = run_on_ray(options.ray, jobs, "measuring the quality");
  for (const auto [share, result] : std::views::enumerate(results)) {
    const Json answer = result.report();
    for (const auto [runner, whole] : std::views::enumerate(all))
      whole.append(measurement_in(answer.at("measurements").at(runner)), share * size);
  }
  return all;
}

Json measure_share(const Options& options, const Path& plan) {
  std::vector<Finding> findings;
  const std::vector<Runner> runners = start_runners(options, findings);
  metrics::DataOptions data = options.quality.data;
  data.are_labels_classes = false;
  if (const std::string ending = ending_of(data.labels);
      !is_folder(data.labels) && ending != ".json" && ending != ".npy")
    data.labels.clear();
  std::map<std::string, Example> found;
  for (Example& example : stream_data(runners[0].model, data, INT32_MAX, findings).all)
    found[key_of(example, data.inputs.path)] = std::move(example);
  std::array<Examples, 2> lists;
  io::read_json_file(plan, "plan of assay's", "", [&](Json& json) {
    for (const auto [list, key] : std::views::zip(lists, std::array{"clues", "examples"})) {
      for (const Json& entry : json.at(key)) {
        if (!found.contains(entry.at(0))) bad_input("{} did not reach the node", entry.at(0).get<std::string>());
        Example& example = list.all.emplace_back(found.at(entry.at(0)));
        entry.at(1).get_to(example.labels);
        entry.at(2).get_to(example.cells);
      }
    }
  });
  const auto task = task_on(lists[0], runners[0].model, *runners[0].session, data, options.quality.task);
  Json measurements = Json::array();
  for (const Measurement& each : measure(runners, *task, lists[1], {})) measurements.push_back(json_of(each));
  return {{"measurements", measurements}};
}

}  // namespace assay::evaluate
