#pragma once

#include <memory>

#include "assay/base/finding.h"
#include "assay/inputs/options.h"

namespace assay::bench {

// A model with one set of inputs.
struct Workload {
  Path path;
  Model model;
  inputs::Options inputs;  // which give the same feeds again
  TensorMap feeds;
  int64_t batch = 1;  // the first axis of the first input that has several
  std::vector<Finding> notes;

  // "image float32[1,3,224,224]"
  [[nodiscard]] std::string shapes() const;
};

// Whether the first axis is dynamic: of this input, and of any.
bool has_dynamic_rows(const Value* input);
bool has_batch_axis(const Model& model);

// A batch of 0 is as the inputs have it.
std::shared_ptr<const Workload> workload_of(const Path& path, const Model& model, inputs::Options inputs,
                                            int64_t batch);

}  // namespace assay::bench
