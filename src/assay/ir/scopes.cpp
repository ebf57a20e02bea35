#include "assay/ir/scopes.h"

#include "assay/base/text.h"

namespace assay {
namespace {

void walk(const Scope& scope, const ScopeHook& enter, const ScopeHook& leave) {
  if (enter) enter(scope);
  for (const Node* node : scope.graph.nodes()) {
    for (const Attribute& attribute : node->attributes) {
      if (const auto* one = std::get_if<std::shared_ptr<Graph>>(&attribute.content)) {
        walk({**one, &scope, node, attribute.name}, enter, leave);
      } else if (const auto* many = std::get_if<Attribute::Graphs>(&attribute.content)) {
        for (size_t i = 0; i < many->size(); ++i)
          walk({*(*many)[i], &scope, node, text("{}[{}]", attribute.name, i)}, enter, leave);
      }
    }
  }
  if (leave) leave(scope);
}

}  // namespace

void for_each_scope(Graph& graph, const ScopeHook& enter, const ScopeHook& leave) { walk({graph}, enter, leave); }

void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit) {
  for_each_scope(graph, [&](const Scope& scope) { visit(scope.graph); });
}

std::vector<Node*> all_nodes(Graph& graph) {
  std::vector<Node*> nodes;
  for_each_scope(graph, [&](const Scope& scope) { nodes.append_range(scope.graph.nodes()); });
  return nodes;
}

}  // namespace assay
