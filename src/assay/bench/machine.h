#pragma once

#include <functional>
#include <string>
#include <vector>

#include "assay/base/finding.h"

namespace assay::bench {

struct Machine {
  std::string host;  // empty for this one
  std::string cpu, kernel;
  std::vector<std::string> features;  // the vector units, as Linux names them
  bool has_vnni = false;              // also set for Arm's dot product instructions

  // These count only the processors that the process may use.
  int64_t cores = 0, physical_cores = 0;
  int64_t little_cores = 0;  // those well below the fastest
  std::string governor;

  double memory_bytes = 0;
  double cpu_limit = 0, memory_limit = 0;  // of its container; 0 for none
  double busy_cores = 0;                   // busy with other work, before any timing

  // The number of cores, capped by the container's CPU limit.
  [[nodiscard]] int64_t usable_cores() const;
};

// Gives the contents of files under /proc and /sys.
using SystemReader = std::function<std::vector<std::string>(const std::vector<std::string>&)>;

std::vector<std::string> read_own_system(const std::vector<std::string>& paths);

// Takes 0.2 s, during which it samples the load.
Machine machine_of(const SystemReader& read);

// Warns of whatever makes timings on the machine unreliable.
std::vector<Finding> warnings_on(const Machine& machine);

// Returns this machine's MemAvailable, in bytes.
double free_memory();

}  // namespace assay::bench
