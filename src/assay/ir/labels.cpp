#include "assay/ir/labels.h"

#include <algorithm>
#include <unordered_map>

#include "assay/base/text.h"
#include "assay/ir/scopes.h"

namespace assay {
namespace {

using NameCounts = std::unordered_map<std::string_view, int>;

std::string first_output_name(const Node& node) {
  const auto first = std::ranges::find_if(node.outputs(), [](const Value* output) { return output != nullptr; });
  return first != node.outputs().end() ? (*first)->name : node.op_type;
}

void label(Graph& root) {
  NameCounts counts;
  for (const Node* node : all_nodes(root)) ++counts[node->name];
  for_each_scope(root, [&](const Scope& scope) {
    const std::string path = scope.path();
    // The branches of a merged model repeat each other's names.
    NameCounts in_subgraph;
    for (const Node* node : scope.graph.nodes()) in_subgraph[node->name] += path.empty() ? 0 : 1;
    for (Node* node : scope.graph.nodes()) {
      const auto is_once_in = [&](const NameCounts& among) { return !node->name.empty() && among.at(node->name) == 1; };
      node->label =
          is_once_in(counts) ? node->name : path + (is_once_in(in_subgraph) ? node->name : first_output_name(*node));
    }
  });
}

}  // namespace

void assign_labels(Model& model) {
  label(*model.graph);
  for (const Function& function : model.functions) label(*function.body);
}

std::vector<std::string> labels_of(std::span<const Node* const> nodes) {
  std::vector<std::string> labels;
  for (const Node* node : nodes) labels.push_back(node->label);
  return labels;
}

std::string describe(const Node& node) {
  return node.label.empty() ? node.op_name() : text("{} ({})", node.label, node.op_name());
}

}  // namespace assay
