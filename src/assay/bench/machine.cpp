#include "assay/bench/machine.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <ranges>
#include <set>
#include <sstream>
#include <thread>

#include "assay/base/bytes.h"
#include "assay/base/text.h"

namespace assay::bench {
namespace {

constexpr std::array kVectorExtensions{"sse4_2",   "avx",         "avx2",        "fma",         "avx512f",
                                       "avx_vnni", "avx512_vnni", "avx512_bf16", "avx512_fp16", "amx_int8",
                                       "amx_bf16", "asimd",       "asimdhp",     "asimddp",     "i8mm",
                                       "bf16",     "sve",         "sve2",        "sme"};
constexpr std::array kSlowingVariables{"OMP_NUM_THREADS", "TVM_NUM_THREADS", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA",
                                       "CUDA_LAUNCH_BLOCKING"};
constexpr double kLittleShare = 0.85;
constexpr int64_t kMostCores = 8192;

std::vector<std::string> words_in(std::string_view line) {
  std::vector<std::string> words = split(trim(line), ' ');
  std::erase(words, "");
  return words;
}

double number_in(std::string_view content, size_t word = 0) {
  const std::vector<std::string> words = words_in(content);
  return word < words.size() ? parse_number(words[word]).value_or(0) : 0;
}

// Returns the value of the first line of the form "key : value".
std::string field_in(const std::string& content, std::string_view key) {
  for (const std::string& line : split(content, '\n')) {
    const size_t colon = line.find(':');
    if (colon != std::string::npos && trim(line.substr(0, colon)) == key)
      return std::string(trim(line.substr(colon + 1)));
  }
  return {};
}

// Parses a list such as "0-3,8".
std::vector<int64_t> cores_in(const std::string& list) {
  std::vector<int64_t> cores;
  for (const std::string& part : split(list, ',')) {
    const std::vector<std::string> ends = split(part, '-');
    const int64_t last = ends.empty() ? -1 : std::min(parse_integer(ends.back()).value_or(-1), kMostCores);
    for (int64_t core = last < 0 ? 0 : parse_integer(ends[0]).value_or(0); core <= last; ++core) cores.push_back(core);
  }
  return cores;
}

void describe_cores(const std::vector<int64_t>& cores, const SystemReader& read, Machine& machine) {
  const auto of_each = [&](std::string_view file) {
    std::vector<std::string> paths;
    for (const int64_t core : cores) paths.push_back(text("/sys/devices/system/cpu/cpu{}/{}", core, file));
    return read(paths);
  };
  if (cores.empty()) return;
  const std::set<std::string> siblings(std::from_range, of_each("topology/thread_siblings_list"));
  machine.cores = std::ssize(cores);
  machine.physical_cores = siblings.contains("") ? machine.cores : std::ssize(siblings);
  machine.governor = trim(of_each("cpufreq/scaling_governor")[0]);
  for (const char* file : {"cpu_capacity", "cpufreq/cpuinfo_max_freq"}) {
    std::vector<double> speeds;
    for (const std::string& content : of_each(file)) speeds.push_back(number_in(content));
    const double most = std::ranges::max(speeds);
    machine.little_cores = std::max<int64_t>(
        machine.little_cores, std::ranges::count_if(speeds, [&](double speed) { return speed < kLittleShare * most; }));
  }
}

// With cgroups v2, a limit is the tightest between the process's own group and the root. With v1 it is that of the
// mount's root, which in a container is the container's own group.
void describe_limits(const std::string& groups, const SystemReader& read, Machine& machine) {
  const auto tighten = [](double& limit, double value) {
    if (value > 0 && std::isfinite(value) && (limit == 0 || value < limit)) limit = value;
  };
  const size_t own = groups.find("0::");
  for (Path group = own == std::string::npos ? "/" : split(groups.substr(own + 3), '\n').at(0);;
       group = group.parent_path()) {
    const std::string folder = "/sys/fs/cgroup" + group.string();
    const std::vector<std::string> files = read({folder + "/cpu.max", folder + "/memory.max"});
    tighten(machine.cpu_limit, number_in(files[0]) / number_in(files[0], 1));
    tighten(machine.memory_limit, number_in(files[1]));
    if (group == group.parent_path()) break;
  }
  const std::vector<std::string> old =
      read({"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us",
            "/sys/fs/cgroup/memory/memory.limit_in_bytes"});
  tighten(machine.cpu_limit, number_in(old[0]) / number_in(old[1]));
  tighten(machine.memory_limit, number_in(old[2]));
  if (machine.memory_limit >= machine.memory_bytes) machine.memory_limit = 0;
}

// The ticks that these cores have spent on work, and in all.
std::pair<double, double> ticks_of(const std::vector<int64_t>& cores, const SystemReader& read) {
  double all = 0;
  double idle = 0;
  for (const std::string& line : split(read({"/proc/stat"})[0], '\n')) {
    if (!line.starts_with("cpu") || line.starts_with("cpu ") ||
        !std::ranges::contains(cores, number_in(line.substr(3))))
      continue;
    for (size_t column = 1; column <= 8; ++column) all += number_in(line, column);
    idle += number_in(line, 4) + number_in(line, 5);
  }
  return {all - idle, all};
}

}  // namespace

int64_t Machine::usable_cores() const {
  return std::max<int64_t>(1, cpu_limit > 0 ? std::min(cores, static_cast<int64_t>(std::ceil(cpu_limit))) : cores);
}

std::vector<std::string> read_own_system(const std::vector<std::string>& paths) {
  std::vector<std::string> contents;
  for (const std::string& path : paths) {
    std::ostringstream content;
    content << std::ifstream(path).rdbuf();
    contents.push_back(content.str());
  }
  return contents;
}

double free_memory() { return 1024 * number_in(field_in(read_own_system({"/proc/meminfo"})[0], "MemAvailable")); }

Machine machine_of(const SystemReader& read) {
  const std::vector<std::string> files =
      read({"/proc/cpuinfo", "/proc/self/status", "/proc/meminfo", "/proc/self/cgroup", "/proc/sys/kernel/osrelease"});
  Machine machine{.kernel = std::string(trim(files[4])),
                  .memory_bytes = 1024 * number_in(field_in(files[2], "MemTotal"))};
  for (const char* key : {"CPU part", "Hardware", "Model", "model name"}) {
    if (const std::string name = field_in(files[0], key); !name.empty())
      machine.cpu = name.starts_with("0x") ? "Arm part " + name : name;
  }
  const std::vector<std::string> flags = words_in(field_in(files[0], "flags") + " " + field_in(files[0], "Features"));
  for (const std::string_view unit : kVectorExtensions) {
    if (!std::ranges::contains(flags, unit)) continue;
    machine.features.emplace_back(unit);
    machine.has_vnni |= unit.ends_with("vnni") || unit == "asimddp";
  }
  const std::vector<int64_t> cores = cores_in(field_in(files[1], "Cpus_allowed_list"));
  describe_cores(cores, read, machine);
  describe_limits(files[3], read, machine);
  const auto [worked, all] = ticks_of(cores, read);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const auto [worked_now, all_now] = ticks_of(cores, read);
  if (all_now > all) machine.busy_cores = static_cast<double>(machine.cores) * (worked_now - worked) / (all_now - all);
  return machine;
}

std::vector<Finding> warnings_on(const Machine& machine) {
  std::vector<Finding> findings;
  const auto warn = [&](const std::string& message, const std::string& help) {
    findings.push_back({.rule = Rule::kSpoiledTiming,
                        .severity = Severity::kWarning,
                        .message = machine.host.empty() ? message : text("on {}, {}", machine.host, message),
                        .help = help});
  };
  const auto cores = static_cast<double>(machine.cores);
  if (!machine.governor.empty() && machine.governor != "performance")
    warn(text("the CPU's governor is {}, so its clock follows the load", machine.governor),
         "for steady figures, run `cpupower frequency-set -g performance`");
  if (machine.little_cores > 0)
    warn(text("{} of the {} cores are little ones, and a run waits for its slowest thread", machine.little_cores,
              machine.cores),
         "keep assay to the big ones with taskset, or sweep --threads");
  if (machine.cpu_limit > 0 && machine.cpu_limit < cores)
    warn(text("the container may use {:.3g} cores, and engines see {}", machine.cpu_limit, machine.cores),
         text("more threads than that are stopped for milliseconds at a time; give --threads {}",
              std::max(1.0, std::floor(machine.cpu_limit))));
  if (machine.busy_cores > std::max(0.3, 0.1 * cores))
    warn(text("other work keeps {:.1f} of the {} cores busy", machine.busy_cores, machine.cores),
         "stop it, or trust only the ratios between rows");
  for (const char* name : kSlowingVariables) {
    if (const char* value = std::getenv(name); value != nullptr && machine.host.empty())
      warn(text("{} is set to {}, which holds some engines back and not others", name, value),
           "unset it, unless the model is deployed so");
  }
  return findings;
}

}  // namespace assay::bench
