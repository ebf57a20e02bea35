#pragma once

#include <string>
#include <vector>

namespace assay::wire {
class Message;
}

namespace assay::engines {

// What an engine's own profiler says of one step of its own graph.
struct Kernel {
  std::string name, op;
  std::string form;  // its implementation, or its provider
  double seconds = 0;

  // As far as the engine tells.
  std::vector<std::string> outputs;
  std::vector<std::string> fused;  // the names of further nodes
};

// Reads a reply that lists each kernel in fields of its own. They are in the order in which they run.
std::vector<Kernel> kernels_in(const wire::Message& reply);

}  // namespace assay::engines
