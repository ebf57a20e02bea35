#include "assay/engines/input_names.h"

namespace assay::engines {
namespace {

constexpr size_t kMostAliases = 64;

}  // namespace

void add_input_names(const Graph& graph, wire::Message& request) {
  for (const Value* input : graph.required_inputs()) {
    request.add("input", input->name);
    // What a node passes on is its first input, so no tensor is an alias of two inputs.
    std::vector<const Value*> chain{input};
    for (size_t i = 0; i < chain.size(); ++i) {
      for (const auto& [node, index] : chain[i]->uses()) {
        if (index != 0 || node->outputs().empty() || node->outputs()[0] == nullptr || chain.size() > kMostAliases)
          continue;
        request.add("alias", chain.emplace_back(node->outputs()[0])->name);
      }
    }
  }
}

}  // namespace assay::engines
