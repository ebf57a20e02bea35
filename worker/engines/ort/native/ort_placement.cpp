#include "worker/engines/ort/native/ort_placement.h"

namespace assay::worker {

void PlacementLog::read(std::string_view line) {
  constexpr std::string_view kHeading = "placed on [";
  const std::scoped_lock lock(mutex_);
  const size_t heading = line.find(kHeading);
  const size_t open = line.find(" (");
  if (line.substr(0, 2) != "  " && heading != std::string_view::npos) {
    const std::string_view rest = line.substr(heading + kHeading.size());
    in_cpu_list_ = *providers_.emplace(rest.substr(0, rest.find("ExecutionProvider"))).first == "CPU";
  } else if (in_cpu_list_ && open != std::string_view::npos && line.back() == ')') {
    cpu_nodes_.emplace_back(line.substr(open + 2, line.size() - open - 3));
  }
}

void PlacementLog::report(const std::string& second, wire::Message& reply) {
  const std::scoped_lock lock(mutex_);
  if (providers_.count("CPU") > 0) {
    reply.add("on-cpu", providers_.size() > 1 ? "some" : "all");
  } else {
    reply.add("on-cpu", providers_.empty() ? "unknown" : "none");
  }
  if (providers_.count(second) > 0) reply.add("second-provider", second);
  for (std::string& node : cpu_nodes_) reply.add("cpu-node", std::move(node));
  cpu_nodes_.clear();
  providers_.clear();
}

}  // namespace assay::worker
