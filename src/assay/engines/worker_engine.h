#pragma once

#include "assay/engines/hosting.h"

namespace assay::engines {

struct Hosted {
  Spec spec;  // with the options that are the worker's to read, and model= for a compiled file
  Host host;
  std::vector<std::string> libraries;  // of which it loads the first that it can
  std::string install_help;
  std::string python;         // as in Info, unless the worker has its own
  std::string converts_to;    // If given, the worker starts the engine's converter for that target.
  std::string provider_help;  // how to get the provider that is asked for, if that is known
};

// An engine that a worker hosts.
std::unique_ptr<Engine> open_in_worker(Hosted hosted, const TimeLimits& limits);

}  // namespace assay::engines
