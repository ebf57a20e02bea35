#pragma once

#include <unordered_map>
#include <unordered_set>

#include "assay/ir/group.h"

namespace assay {

// The nodes that a converter works out beforehand, from weights and sizes. Its engine often has no layer for them and
// no type for their results, so such a result is neither an input nor an output of a cut-out.
class FoldedNodes {
 public:
  FoldedNodes() = default;
  explicit FoldedNodes(const Graph& graph);

  [[nodiscard]] bool contains(const Node* node) const { return folded_.contains(node); }

  // The group's other nodes and all the folded ones that those depend on, in the order of the graph.
  [[nodiscard]] Group with_sources(Group group) const;

 private:
  std::unordered_set<const Node*> folded_;
  std::unordered_map<const Node*, size_t> position_;
};

}  // namespace assay
