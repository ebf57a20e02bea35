#pragma once

#include "assay/metrics/judge.h"

namespace assay::metrics {

// The first of several choices to pass is often a lucky one, and it has yet to pass on other samples. So it must pass
// by this many standard errors.
inline constexpr double kSearchMargin = 2;

struct Selection {
  std::vector<size_t> items;
  Accuracy accuracy;
};

// Finds the fewest items with which a model passes: the shortest run from the start of `ranked` that is enough, and
// then that without each of its members. If nothing passes, it gives the closest choice.
Selection fewest_that_suffice(std::span<const size_t> ranked,
                              const std::function<Accuracy(const std::vector<size_t>&)>& measure);

}  // namespace assay::metrics
