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
  bool has_vnni = false;              // or Arm's dot product

  // Of the processors that the process may use.
  int64_t cores = 0, physical_cores = 0;
  int64_t little_cores = 0;  // those well below the fastest
  std::string governor;

  double memory_bytes = 0;
  double cpu_limit = 0, memory_limit = 0;  // of its container; 0 for none
  double busy_cores = 0;                   // with other work, while nothing was timed

  // Those that can be kept busy.
  [[nodiscard]] int64_t usable_cores() const;
};

// Gives the contents of files under /proc and /sys.
using SystemReader = std::function<std::vector<std::string>(const std::vector<std::string>&)>;

std::vector<std::string> read_own_system(const std::vector<std::string>& paths);

// Takes a fifth of a second, to see how busy it is.
Machine machine_of(const SystemReader& read);

// What about it spoils timings.
std::vector<Finding> warnings_on(const Machine& machine);

// Of this machine, in bytes.
double free_memory();

}  // namespace assay::bench
