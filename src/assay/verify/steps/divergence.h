#pragma once

#include <unordered_map>

#include "assay/scenario/decoder.h"

// Sets the values of a step beside those of a prefill that ends in the same token.
namespace assay::verify {

// All the values of one run of the reference, in the order in which it computed them.
struct RunValues {
  std::vector<const Value*> order;
  std::unordered_map<const Value*, Tensor> tensors;
};

// A Run on the reference, which leaves its values there. It gives and takes floats in float64.
scenario::Run recording_run(RunValues& values);

// How far a step's tensor is from the last rows of the prefill's, as a share of its size. None if their shapes do not
// match in that way. The prefill has so many `tokens`.
std::optional<double> distance_from_prefill(const Tensor& step, const Tensor& prefill, int64_t tokens);

struct StepDivergence {
  const Value* first = nullptr;  // the earliest that differs, of those whose difference reaches the result
  double distance = 0;
  std::vector<const Node*> nodes;    // its producer, and others that have a part in it
  std::string detail;                // on those others
  std::vector<const Value*> states;  // the inputs that the differing values were computed from
};

StepDivergence trace_divergence(const scenario::Decoder& decoder, const Value& result, const RunValues& step,
                                const RunValues& prefill, int64_t tokens, double tolerance);

}  // namespace assay::verify
