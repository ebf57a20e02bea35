#pragma once

#include "assay/serve/served_model.h"

// `assay serve`
namespace assay::serve {

struct Report {
  std::string url;
  std::vector<Summary> models;
  bool is_open_to_others = false;  // without a token
};

struct Events {
  std::function<void(const Report&)> started;
  Log log;
  // Is called if the time to drain runs out, or on a second signal. Unless it ends the process, serve() then waits for
  // the runs under way.
  std::function<void()> gave_up;
};

// Serves until SIGINT or SIGTERM.
void serve(const Options& options, const Events& events);

}  // namespace assay::serve
