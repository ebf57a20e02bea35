#include "assay/diff/suspects.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "assay/ir/cut_out.h"

namespace assay::diff {

Suspects::Suspects(const Graph& a, const Structure& structure, const Pairs& outputs)
    : graph_(a),
      structure_(structure),
      has_other_opset_(std::ranges::contains(structure.changes, Change::Kind::kOpset, &Change::kind)),
      outputs_(std::from_range, outputs) {}

void Suspects::match(const Value& value, const Value* other, bool is_as_it_is) {
  if (!is_as_it_is && comes_of_edited_transpose(value) && stands_for(&value, other)) {
    misplaced_.insert(&value);
  } else {
    matches_[&value] = is_as_it_is ? other : nullptr;
  }
}

bool Suspects::comes_of_edited_transpose(const Value& value) const {
  const auto twin = structure_.twins.find(value.producer());
  if (twin == structure_.twins.end()) return false;
  const Node& node = *value.producer();
  if (node.is("Transpose") && !twin->second.is_alike) return true;
  return !is_suspect(node) &&
         std::ranges::any_of(node.inputs(), [&](const Value* input) { return misplaced_.contains(input); });
}

// Twins that are alike have equal constants. A value with no match goes by its maker's twin, or else by its name.
bool Suspects::stands_for(const Value* value, const Value* other) const {
  if (value == nullptr || other == nullptr || is_constant(*value)) return true;
  if (const auto match = matches_.find(value); match != matches_.end()) return match->second == other;
  const auto twin = structure_.twins.find(value->producer());
  if (twin == structure_.twins.end()) return value->name == other->name;
  return std::ranges::contains(std::views::zip(value->producer()->outputs(), twin->second.node->outputs()), true,
                               [&](const auto& pair) { return get<0>(pair) == value && get<1>(pair) == other; });
}

bool Suspects::is_suspect(const Node& node) const {
  if (node.is("Constant")) return false;
  const auto twin = structure_.twins.find(&node);
  if (has_other_opset_ || has_subgraphs(&node) || twin == structure_.twins.end() || !twin->second.is_alike) return true;
  const auto leads_elsewhere = [&](const Value* value) {
    return outputs_.contains(value) && !stands_for(value, outputs_.at(value));
  };
  return std::ranges::any_of(node.outputs(), leads_elsewhere) ||
         !std::ranges::equal(node.inputs(), twin->second.node->inputs(), std::bind_front(&Suspects::stands_for, this));
}

Group Suspects::behind(const Value& value) const {
  Group nodes = nodes_behind(std::array{&value}, [&](const Value& each) { return matches_.contains(&each); });
  std::erase_if(nodes, [&](const Node* node) { return !is_suspect(*node); });
  return nodes;
}

Group Suspects::reached_among(Group nodes) const {
  std::unordered_set<const Node*> reached;
  const auto is_reached = [&](const Value* value) {
    return !matches_.contains(value) && reached.contains(value->producer());
  };
  for (const Node* node : graph_.nodes()) {
    if (is_suspect(*node) || std::ranges::any_of(node->dependencies(), is_reached)) reached.insert(node);
  }
  const auto is_apart = [&](const Node* node) { return !reached.contains(node); };
  if (!std::ranges::all_of(nodes, is_apart)) std::erase_if(nodes, is_apart);
  return nodes;
}

}  // namespace assay::diff
