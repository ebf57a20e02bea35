#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "worker/engines/ort/native/ort_settings.h"

namespace assay::worker {

// Follows the log of a session's creation, which has a line for each optimiser that ran:
//   "GraphTransformer ConstantFolding modified: 1 with status: OK"
class OptimizerLog {
 public:
  void read(std::string_view line);

  // Those that changed the graph since the last call, in the order in which they first did. With `all`, also those
  // that changed nothing.
  std::vector<std::string> take(bool all = false);

 private:
  std::mutex mutex_;
  std::vector<std::string> changed_, ran_;
};

// Adds the fields of each way to run a model with less of what `applied` did to it, the narrowest first.
void add_variants(const std::vector<std::string>& applied, const OrtSettings& settings, wire::Message& reply);

}  // namespace assay::worker
