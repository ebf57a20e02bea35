#pragma once

#include "assay/evaluate/measure.h"

namespace assay::evaluate {

// What a language model writes after a prompt, when it takes the best token each time and keeps its cache.
struct Continuation {
  int64_t tokens = 0;                       // how many the first model wrote
  std::optional<int64_t> first_difference;  // the first, counted from 1, for which this model takes another
  std::string prompt, text;                 // empty with no tokeniser
};

// One for each runner, or none if the model is no decoder.
std::vector<Continuation> continuations(std::span<const Runner> runners, const inputs::Options& options);

}  // namespace assay::evaluate
