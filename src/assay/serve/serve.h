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
  // The drain's time is up, or a second signal came. Unless this ends the process, the runs under way are waited for.
  std::function<void()> gave_up;
};

// Until SIGINT or SIGTERM.
void serve(const Options& options, const Events& events);

}  // namespace assay::serve
