#pragma once

#include "assay/rewrite/result.h"

namespace assay::conversion {

inline constexpr int64_t kOldestWritten = 11;

// The model in another opset, from 11 on. Each node that changes is checked. None, with a finding in `result`, if some
// node cannot be written there.
std::optional<Model> with_opset(const Model& model, int64_t opset, const inputs::Options& inputs,
                                rewrite::Result& result);

}  // namespace assay::conversion
