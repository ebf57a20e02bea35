#include "assay/ir/labels.h"

#include <algorithm>
#include <unordered_map>

#include "assay/base/text.h"

namespace assay {
namespace {

using NameCounts = std::unordered_map<std::string_view, int>;

std::string first_output_name(const Node& node) {
  const auto first = std::ranges::find_if(node.outputs(), [](const Value* output) { return output != nullptr; });
  return first != node.outputs().end() ? (*first)->name : node.op_type;
}

void label(const Graph& graph, const std::string& path, const NameCounts& counts) {
  for (Node* node : graph.nodes()) {
    const bool has_own_name = !node->name.empty() && counts.at(node->name) == 1;
    node->label = has_own_name ? node->name : path + first_output_name(*node);
    for (const Attribute& attribute : node->attributes) {
      if (const auto* one = std::get_if<std::shared_ptr<Graph>>(&attribute.content)) {
        label(**one, text("{}/{}/", node->label, attribute.name), counts);
      } else if (const auto* many = std::get_if<Attribute::Graphs>(&attribute.content)) {
        for (size_t i = 0; i < many->size(); ++i) {
          label(*(*many)[i], text("{}/{}[{}]/", node->label, attribute.name, i), counts);
        }
      }
    }
  }
}

void label(Graph& root) {
  NameCounts counts;
  for (const Node* node : all_nodes(root)) ++counts[node->name];
  label(root, "", counts);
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
