#pragma once

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "worker/message.h"

namespace assay::worker {

// Follows the verbose log of a session's creation, which has lines such as
//   " All nodes placed on [CPUExecutionProvider]. Number of nodes: 3", or
//   " Node(s) placed on [CPUExecutionProvider]. Number of nodes: 1" and then "  Gather (name)" for each.
class PlacementLog {
 public:
  void read(std::string_view line);

  // Says where the nodes went, and forgets it. `second` is the provider that stands between the first and the CPU.
  void report(const std::string& second, wire::Message& reply);

 private:
  std::mutex mutex_;
  bool in_cpu_list_ = false;
  std::set<std::string> providers_;
  std::vector<std::string> cpu_nodes_;
};

}  // namespace assay::worker
