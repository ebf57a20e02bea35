#include "assay/ir/folded.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/cut_out.h"

namespace assay {
namespace {

bool may_be_folded(const Node& node) {
  const bool draws =
      node.op_type.starts_with("Random") || node.is("Bernoulli") || node.is("Multinomial") || node.is("Dropout");
  return canonical_domain(node.domain).empty() && node.subgraphs().empty() && !draws && !node.is("Constant");
}

}  // namespace

FoldedNodes::FoldedNodes(const Graph& graph) {
  const std::vector<const Value*> outputs(std::from_range, graph.outputs);
  std::unordered_set inner(std::from_range, nodes_behind(outputs, [](const Value&) { return false; }));
  for (const Value* output : outputs) inner.erase(output->producer());
  const auto is_known = [&](const Value* value) { return is_constant(*value) || contains(value->producer()); };
  for (const Node* node : graph.nodes()) {
    position_.emplace(node, position_.size());
    if (inner.contains(node) && may_be_folded(*node) &&
        (node->is("Shape") || node->is("Size") || std::ranges::all_of(node->dependencies(), is_known)))
      folded_.insert(node);
  }
}

Group FoldedNodes::with_sources(Group group) const {
  if (folded_.empty()) return group;
  std::erase_if(group, [&](const Node* node) { return contains(node); });
  std::unordered_set<const Node*> added;
  for (size_t i = 0; i < group.size(); ++i) {
    for (const Value* value : group[i]->dependencies()) {
      if (contains(value->producer()) && added.insert(value->producer()).second) group.push_back(value->producer());
    }
  }
  std::ranges::sort(group, {}, [&](const Node* node) { return position_.at(node); });
  return group;
}

}  // namespace assay
