#pragma once

#include <memory>

#include "assay/base/finding.h"
#include "assay/scenario/scenario.h"

namespace assay::bench {

// A model with one set of inputs.
struct Workload {
  Path path;
  Model model;
  inputs::Options inputs;  // from which the same feeds can be made again
  TensorMap feeds;
  int64_t batch = 1;  // the size of axis 0 of the first input of rank 2 or more
  std::vector<Finding> notes;

  // Of a decoder whose generation is timed. The feeds are then those of its first run.
  std::shared_ptr<const scenario::Scenario> scenario;
  scenario::Prompt prompt;
  int64_t steps = 0;

  // "image float32[1,3,224,224]"
  [[nodiscard]] std::string shapes() const;
};

// Whether the first axis is dynamic, for one input and for any input of the model.
bool has_dynamic_rows(const Value* input);
bool has_batch_axis(const Model& model);

// A `batch` of 0 keeps the batch size of the inputs.
std::shared_ptr<const Workload> workload_of(const Path& path, const Model& model, inputs::Options inputs,
                                            int64_t batch);

// The same, but for a decoder it is a prefill and steps.
std::shared_ptr<const Workload> generation_or_workload_of(const Path& path, const Model& model,
                                                          const inputs::Options& inputs, int64_t batch);

}  // namespace assay::bench
