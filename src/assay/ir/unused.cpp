#include "assay/ir/unused.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

namespace assay {
namespace {

// Inner graphs come first, since what they stop reading may become unused around them.
void inside_out(Graph& graph, const std::function<void(Graph&)>& visit) {
  std::vector<Graph*> graphs;
  for_each_graph(graph, [&](Graph& each) { graphs.push_back(&each); });
  for (Graph* each : graphs | std::views::reverse) visit(*each);
}

void drop_stale_descriptions(Graph& graph) {
  const std::unordered_set<const Value*> inputs(std::from_range, graph.inputs);
  std::erase_if(graph.described, [&](const Value* value) {
    return value->producer() == nullptr && !value->is_weight() && !inputs.contains(value);
  });
}

}  // namespace

Unused find_unused(const Graph& graph) {
  std::unordered_set<const Value*> needed(graph.outputs.begin(), graph.outputs.end());
  const auto is_needed = [&](const Value* value) { return needed.contains(value); };
  Unused unused;
  for (Node* node : graph.nodes() | std::views::reverse) {
    if (std::ranges::any_of(node->outputs(), is_needed)) {
      needed.insert_range(node->dependencies());
    } else {
      unused.nodes.push_back(node);
    }
  }
  std::ranges::reverse(unused.nodes);
  std::ranges::remove_copy_if(graph.weights, std::back_inserter(unused.weights), is_needed);
  std::ranges::copy_if(graph.inputs, std::back_inserter(unused.inputs),
                       [&](const Value* input) { return !is_needed(input) && !input->is_weight(); });
  return unused;
}

void remove_dead_nodes(Graph& graph) {
  inside_out(graph, [](Graph& each) {
    for (Node* node : find_unused(each).nodes | std::views::reverse) Graph::unlink(*node);
    std::vector<Node*> kept = each.nodes();
    std::erase_if(kept, [](const Node* node) { return node->outputs().empty(); });
    each.reorder(std::move(kept));
    drop_stale_descriptions(each);
  });
}

void remove_unused_weights(Graph& graph, bool keeps_inputs) {
  inside_out(graph, [&](Graph& each) {
    const std::unordered_set<const Value*> inputs(std::from_range, each.inputs);
    std::unordered_set<const Value*> gone;
    for (Value* weight : find_unused(each).weights) {
      // A dead node may still read it.
      if (!weight->uses().empty() || (keeps_inputs && inputs.contains(weight))) continue;
      gone.insert(weight);
      weight->weight = {};
    }
    for (std::vector<Value*>* list : {&each.weights, &each.inputs})
      std::erase_if(*list, [&](const Value* value) { return gone.contains(value); });
    drop_stale_descriptions(each);
  });
}

}  // namespace assay
