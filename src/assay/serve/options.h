#pragma once

#include <functional>

#include "assay/engines/descriptor.h"
#include "assay/engines/engine.h"

namespace assay::serve {

struct Options {
  std::vector<std::string> models;  // PATH, or NAME=PATH
  std::string engine = engines::default_engine().name;
  engines::TimeLimits limits;
  inputs::Options inputs;  // for the runs at the start

  std::string host = "127.0.0.1";
  uint64_t port = 8000;
  Path token_file;
  uint64_t request_mebibytes = 128;
  double read_seconds = 30, drain_seconds = 25;
  bool ends_with_input = false;

  // For each model.
  uint64_t instances = 1;
  uint64_t max_batch = 0;  // 0 chooses by the kind of engine
  std::optional<double> batch_delay_ms;
  uint64_t queue = 256;
  double queue_seconds = 30;

  std::string shadow;  // "1%"
  Path shadow_folder;
};

// Reports what happens while the server runs. It may be called from any thread.
using Log = std::function<void(const Finding&)>;

}  // namespace assay::serve
