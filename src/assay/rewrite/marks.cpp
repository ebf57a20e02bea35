#include "assay/rewrite/marks.h"

#include <algorithm>

#include "assay/io/properties.h"

namespace assay::rewrite {
namespace {

constexpr const char* kRepairKey = "assay.repair";

// No pass matches more nodes than this.
constexpr size_t kLargestMatch = 64;

}  // namespace

void mark_as_repair(Node& node, std::string_view rule) {
  if (!is_repair(node)) io::add_property(node, kRepairKey, std::string(rule));
}

bool is_repair(const Node& node) {
  return node.rest.contains(kRepairKey) &&
         std::ranges::contains(io::properties_of(node), kRepairKey, &io::Properties::value_type::first);
}

// The nodes that the patch makes needless lie between what it replaces and what it reads.
bool undoes_repair(const Patch& patch) {
  std::set<const Value*> kept;
  for (const Node* node : patch.nodes()) kept.insert_range(node->dependencies());
  std::vector<const Node*> needless;
  for (const auto& [old, by] : patch.replacements()) {
    kept.insert(by);
    needless.push_back(old->producer());
  }
  for (size_t i = 0; i < std::min(needless.size(), kLargestMatch); ++i) {
    if (is_repair(*needless[i])) return true;
    for (const Value* value : needless[i]->dependencies()) {
      const Node* before = value->producer();
      if (before != nullptr && !kept.contains(value) && !std::ranges::contains(needless, before))
        needless.push_back(before);
    }
  }
  return false;
}

}  // namespace assay::rewrite
