#include "assay/advise/settings.h"

#include <algorithm>
#include <set>

namespace assay::advise {
namespace {

Point with(Point point, const std::string& key, const std::string& value) {
  point.spec.options[key] = value;
  return point;
}

Tunable option_tunable(const std::string& key, const std::vector<std::string>& values) {
  return [=](const Point& from) {
    std::vector<Point> points;
    for (const std::string& value : values) points.push_back(with(from, key, value));
    return points;
  };
}

// The largest count comes first, since an engine is seldom fastest with very few threads.
std::vector<int64_t> thread_counts_for(const bench::Machine& machine) {
  const int64_t cores = machine.usable_cores();
  std::set<int64_t> counts{cores, std::min(cores, machine.physical_cores),
                           std::min(cores, machine.cores - machine.little_cores)};
  for (int64_t count = cores / 2; count >= std::max<int64_t>(1, cores / 8); count /= 2) counts.insert(count);
  counts.erase(0);
  return {counts.rbegin(), counts.rend()};
}

Tunable streams_tunable(const engines::Threading& threading, const bench::Machine& machine) {
  return [=](const Point& from) {
    std::vector<Point> points;
    for (const int64_t streams : thread_counts_for(machine)) {
      if (streams == 1) continue;
      const int64_t threads = machine.usable_cores() - (threading.callers_work ? streams - 1 : 0);
      Point point = with(from, "threads", std::to_string(threads));
      if (!threading.streams_option.empty()) point.spec.options[threading.streams_option] = std::to_string(streams);
      point.streams = streams;
      points.push_back(point);
    }
    return points;
  };
}

}  // namespace

std::string Point::spec_string() const {
  std::vector<std::string> parts;
  for (const auto& [key, value] : spec.options) parts.push_back(text("{}={}", key, value));
  return parts.empty() ? spec.name : text("{}:{}", spec.name, join(parts, ","));
}

std::vector<Point> other_starting_points(const Point& point, const engines::Info& engine) {
  std::vector<Point> points;
  const engines::Tuning& tuning = engines::descriptor_of(engine.name).tuning;
  const std::string& key = tuning.device_option;
  for (const std::string& device : engine.available_devices) {
    if (device != engine.device && !std::ranges::contains(tuning.ignored_devices, device) &&
        !point.spec.options.contains(key))
      points.push_back(with(point, key, device));
  }
  if (const auto option = split(engine.full_precision, '=');
      option.size() == 2 && engine.profile.name != Profile().name && !point.spec.options.contains(option[0]))
    points.push_back(with(point, option[0], option[1]));
  return points;
}

std::vector<Tunable> tunables_for(const engines::Info& engine, const Goal& goal, const bench::Machine& machine,
                                  bool has_batch) {
  std::vector<Tunable> tunables;
  const engines::EngineDescriptor& descriptor = engines::descriptor_of(engine.name);
  const engines::Threading& threading = descriptor.threading;
  const bool uses_these_cores = threading.runs_streams && engine.device == "CPU" && engine.host.empty();
  std::vector<std::string> threads;
  for (const int64_t count : thread_counts_for(machine)) threads.push_back(std::to_string(count));
  if (uses_these_cores) tunables.push_back(option_tunable("threads", threads));
  if (uses_these_cores && goal.throughput > 0) tunables.push_back(streams_tunable(threading, machine));
  if (has_batch && goal.throughput > 0) {
    tunables.emplace_back([](const Point& from) {
      std::vector<Point> points;
      for (const int64_t batch : {4, 16, 64}) points.push_back({from.spec, from.streams, batch});
      return points;
    });
  }
  for (const engines::Knob& knob : descriptor.tuning.knobs) {
    if (!knob.is_for_memory || goal.memory_bytes > 0) tunables.push_back(option_tunable(knob.option, knob.values));
  }
  using Pinning = engines::Threading::Pinning;
  if (uses_these_cores && threading.pinning == Pinning::kUnasked)
    tunables.push_back(option_tunable("pin", {"on", "off"}));
  if (uses_these_cores && threading.pinning == Pinning::kWhenAsked) {
    tunables.emplace_back([=](const Point& from) {
      Point pinned = with(from, "pin", "on");
      pinned.spec.options.try_emplace("threads", threads[0]);
      return std::vector{pinned};
    });
  }
  return tunables;
}

}  // namespace assay::advise
