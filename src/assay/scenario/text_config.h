#pragma once

#include <optional>

#include "assay/ir/graph.h"

namespace assay::scenario {

// What the configuration files beside a language model say.
struct TextConfig {
  std::optional<int64_t> start;  // the token that a text begins with
  std::vector<int64_t> ends;
  std::optional<int64_t> most_positions;
  bool is_causal = false;  // The model gives the token after each.

  static TextConfig of(const Model& model);
};

}  // namespace assay::scenario
