#pragma once

#include <functional>

#include "assay/ir/graph.h"

namespace assay {

// A graph in its place: the outermost one, or a body of a node such as If, Loop or Scan.
struct Scope {
  Graph& graph;
  const Scope* outer = nullptr;
  const Node* owner = nullptr;  // the node of the outer graph that has this body
  std::string attribute;        // of that node: "then_branch", or "bodies[1]" in a list

  // What the labels of its unnamed nodes start with: "loop/body/". Empty for the outermost graph.
  [[nodiscard]] std::string path() const { return owner != nullptr ? owner->label + "/" + attribute + "/" : ""; }
};

using ScopeHook = std::function<void(const Scope&)>;

// Walks a graph and all bodies within it, depth first. `enter` comes before a scope's bodies, and may change its nodes.
// `leave` comes after them.
void for_each_scope(Graph& graph, const ScopeHook& enter, const ScopeHook& leave = nullptr);

}  // namespace assay
