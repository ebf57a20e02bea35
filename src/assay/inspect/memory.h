#pragma once

#include "assay/interp/inference.h"

namespace assay::inspect {

// The most memory that activations take at once, when the nodes run in the file's order. Each tensor has memory of its
// own from the node that makes it to the last that reads it, and what follows from weights alone is no activation.
struct Peak {
  struct LiveTensor {
    std::string name;
    Type type;
    int64_t bytes = 0;
  };

  int64_t bytes = 0;
  std::string node;
  std::vector<LiveTensor> live_tensors;  // the largest first
  int64_t unsized = 0;                   // tensors left out because their size is not known
};

Peak peak_of(const Graph& graph, const interp::Inference& types);

}  // namespace assay::inspect
