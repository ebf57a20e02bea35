#include "assay/ir/order.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "assay/base/error.h"
#include "assay/ir/labels.h"

namespace assay {
namespace {

void require_sources(const Graph& graph) {
  const std::unordered_set<const Value*> inputs(graph.inputs.begin(), graph.inputs.end());
  const auto require = [&](const Value* value, const Node* reader) {
    if (&value->graph() != &graph || value->producer() != nullptr || value->is_weight() || inputs.contains(value)) {
      return;
    }
    throw BrokenGraph(text("{} needs the tensor \"{}\", which is no input, weight or output of a node",
                           reader != nullptr ? describe(*reader) : "the graph's output", value->name),
                      "the file was damaged by an edit or an export; export it again",
                      reader != nullptr ? std::vector{reader->label} : std::vector<std::string>(), value->name);
  };
  for (const Node* node : graph.nodes()) {
    for (const Value* value : node->dependencies()) require(value, node);
  }
  for (const Value* output : graph.outputs) require(output, nullptr);
}

Finding unsorted(const Node& early, const Node& late) {
  return {.rule = Rule::kUnsortedNodes,
          .severity = Severity::kWarning,
          .nodes = {early.label},
          .message = text("{} is listed before {}, which makes its input", early.label, late.label),
          .help = "ONNX requires nodes in the order that they run; assay has sorted them, but an engine may not"};
}

// Each node that is stuck reads from another one, so going back from any of them leads into a cycle.
std::vector<const Node*> cycle_among(const std::function<bool(const Node*)>& is_stuck,
                                     const std::vector<Node*>& nodes) {
  std::vector<const Node*> path;
  std::unordered_set<const Node*> seen;
  const Node* node = *std::ranges::find_if(nodes, is_stuck);
  while (seen.insert(node).second) {
    path.push_back(node);
    const std::vector<const Value*> values = node->dependencies();
    node = (*std::ranges::find_if(values, is_stuck, &Value::producer))->producer();
  }
  path.erase(path.begin(), std::ranges::find(path, node));
  std::ranges::reverse(path.begin() + 1, path.end());
  return path;
}

// Kahn's algorithm, always taking the earliest node that is ready, so that a sorted graph stays as it is.
std::optional<Finding> sort(Graph& graph) {
  const std::vector<Node*>& nodes = graph.nodes();
  std::unordered_map<const Node*, size_t> position;
  for (size_t i = 0; i < nodes.size(); ++i) position[nodes[i]] = i;

  std::optional<Finding> finding;
  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<int> waiting(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const Value* value : nodes[i]->dependencies()) {
      const auto source = position.find(value->producer());
      if (source == position.end()) continue;
      readers[source->second].push_back(i);
      ++waiting[i];
      if (source->second >= i && !finding) finding = unsorted(*nodes[i], *source->first);
    }
    if (waiting[i] == 0) ready.push(i);
  }
  if (!finding) return finding;

  std::vector<Node*> order;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    order.push_back(nodes[next]);
    for (const size_t reader : readers[next]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < nodes.size()) {
    const std::vector<const Node*> cycle =
        cycle_among([&](const Node* node) { return position.contains(node) && waiting[position.at(node)] > 0; }, nodes);
    throw BrokenGraph(text("the nodes form a cycle, so {} can never run", describe(*cycle[0])),
                      "remove one of the edges between these nodes, or export the model again", labels_of(cycle));
  }
  graph.reorder(std::move(order));
  return finding;
}

}  // namespace

Finding finding_of(Rule rule, const Error& error) {
  Finding finding{.rule = rule, .message = error.what(), .help = error.help()};
  if (const auto* broken = dynamic_cast<const BrokenGraph*>(&error)) {
    finding.nodes = broken->nodes;
    finding.tensor = broken->tensor;
  }
  return finding;
}

std::vector<Finding> put_in_order(Model& model) {
  std::vector<Finding> findings;
  const auto visit = [&](Graph& graph) {
    require_sources(graph);
    if (auto finding = sort(graph)) findings.push_back(std::move(*finding));
  };
  for_each_graph(*model.graph, visit);
  for (const Function& function : model.functions) for_each_graph(*function.body, visit);
  return findings;
}

}  // namespace assay
