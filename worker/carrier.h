#pragma once

#include "worker/backend.h"

namespace assay::worker {

// Keeps some outputs of a run as inputs of the next, so that a cache need not leave the worker.
class Carrier {
 public:
  // Answers a request `run` whose fields `carry` and `into` name those outputs and inputs.
  void run(LoadedModel& model, const wire::Message& request, wire::Message& reply);

 private:
  struct Kept {
    wire::TensorView tensor;
    std::shared_ptr<const void> owner;
  };

  static Kept copy_of(wire::TensorView tensor);

  std::map<std::string, Kept, std::less<>> kept_;  // by the name of the input
};

}  // namespace assay::worker
