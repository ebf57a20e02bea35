#pragma once

#include "assay/repair/faults.h"

namespace assay::repair {

// One engine, on which small models are tried.
class TrialEngine {
 public:
  enum class Result : uint8_t { kRight, kWrong, kInvalid };

  // Throws an EngineFailure if the engine cannot be had.
  TrialEngine(const std::string& spec_string, const engines::TimeLimits& limits);

  // Whether the engine gives the results of `meant` when it runs `model`. A crash or a refusal is wrong. It is invalid
  // if the reference cannot run `meant` on these inputs.
  Result test(const Model& model, const Model& meant, const TensorMap& inputs);

  // The same for a fault's model, and in as many runs as it takes to show that fault.
  bool mends(const Model& model, const Fault& fault);

  [[nodiscard]] bool runs(const Model& model, const TensorMap& inputs);

  // The seconds of one run of each model, timed in so many turns. 0 for one that cannot be timed.
  std::vector<double> time(std::span<const Model> models, const TensorMap& inputs, double seconds_each, int rounds);

 private:
  Result judge(const Model& meant, const TensorMap& inputs, const std::vector<Tensor>& results);

  engines::Runner runner_;
};

}  // namespace assay::repair
