#pragma once

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "assay/ir/graph.h"

namespace assay {

// The outputs of the nodes for which `is_start` holds, and all that is computed from them. The graph must be in order.
// `is_start` is asked in that order, and only of nodes that read none of those values.
inline std::unordered_set<const Value*> values_after(const Graph& graph,
                                                     const std::function<bool(const Node&)>& is_start) {
  std::unordered_set<const Value*> after;
  const auto is_after = [&](const Value* value) { return after.contains(value); };
  for (const Node* node : graph.nodes()) {
    if ((!after.empty() && std::ranges::any_of(node->dependencies(), is_after)) || is_start(*node))
      after.insert_range(node->outputs());
  }
  return after;
}

}  // namespace assay
