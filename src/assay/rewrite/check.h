#pragma once

#include "assay/rewrite/patch.h"

namespace assay::rewrite {

struct Checked {
  enum class Result : uint8_t { kSame, kDifferent, kUnchecked };

  Result result = Result::kSame;
  std::string reason;
};

// Runs the nodes that a patch replaces, and its own, on the reference: at each set of real sizes, made smaller where
// the nodes allow, and on ordinary values, edge values, and values that are not finite. The new results must lie within
// the old ones' error bars. Where an old one is not finite, any will do.
Checked check(const Patch& patch);

}  // namespace assay::rewrite
