#include "assay/verify/trusted.h"

#include <ranges>

#include "assay/base/error.h"

namespace assay::verify {

std::set<const Node*> trusted_nodes(const Model& model, const std::vector<std::string>& names) {
  std::set<const Node*> trusted;
  for (const std::string& name : names) {
    auto nodes = model.graph->nodes() | std::views::filter([&](const Node* node) {
                   return !name.empty() && (name == node->op_type || name == node->op_name() || name == node->domain ||
                                            name == node->label);
                 });
    if (nodes.empty()) {
      std::vector<std::string> known;
      for (const Node* node : model.graph->nodes())
        known.insert(known.end(), {node->op_type, node->domain, node->label});
      throw Error(Cause::kBadInput,
                  text("--trust names \"{}\", and the model has no such operator, domain or node", name),
                  suggest(name, known));
    }
    trusted.insert_range(nodes);
  }
  return trusted;
}

}  // namespace assay::verify
