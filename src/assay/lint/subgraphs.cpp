#include "assay/lint/subgraphs.h"

#include <algorithm>

#include "assay/tensor/elements.h"

namespace assay::lint {
namespace {

// The subgraphs that may run.
std::vector<Graph*> live_subgraphs(const Node& node, const interp::Inference& types) {
  const auto known = [&](size_t input) -> std::optional<bool> {
    const Tensor value = input < node.inputs().size() ? types.known(node.inputs()[input]).elements : Tensor();
    return is_numeric(value.dtype()) && value.size() == 1 ? std::optional(integer_at(value, 0) > 0) : std::nullopt;
  };
  if (node.is("Loop") && (known(0) == false || known(1) == false)) return {};
  std::vector<Graph*> live = node.subgraphs();
  if (const std::optional<bool> condition = node.is("If") ? known(0) : std::nullopt)
    std::erase(live, node.subgraph(*condition ? "else_branch" : "then_branch"));
  return live;
}

void add_inner_conflicts(const Graph& graph, const interp::Inference& types, Conflicts& found) {
  for (const Node* node : graph.nodes()) {
    std::vector<Conflicts> inner;
    for (const Graph* body : live_subgraphs(*node, types))
      add_inner_conflicts(*body, types, inner.emplace_back(types.conflicts_in(*body)));
    const bool do_all_fail = std::ranges::none_of(inner, [](const Conflicts& each) { return each.certain.empty(); });
    for (const Conflicts& each : inner) {
      (do_all_fail ? found.certain : found.in_one_branch).append_range(each.certain);
      found.in_one_branch.append_range(each.in_one_branch);
    }
  }
}

}  // namespace

Conflicts conflicts_at_any_depth(const Graph& graph, const interp::Inference& types) {
  Conflicts found{types.conflicts()};
  add_inner_conflicts(graph, types, found);
  return found;
}

}  // namespace assay::lint
