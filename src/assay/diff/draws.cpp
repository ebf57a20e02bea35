#include "assay/diff/draws.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "assay/interp/evaluate.h"
#include "assay/interp/reference.h"

namespace assay::diff {
namespace {

// An operator that the reference does not implement may be random too.
bool may_be_random(const Node& node, const Model& model) {
  return interp::is_random(node, model) || !interp::has_own_rule(node, model);
}

// The values that two equal nodes read, in pairs, with the results of their subgraphs.
void add_sources(const Node& a, const Node& b, Pairs& pairs) {
  for (const auto [x, y] : std::views::zip(a.inputs(), b.inputs())) pairs.emplace_back(x, y);
  for (const Attribute& attribute : a.attributes) {
    const auto* own = std::get_if<std::shared_ptr<Graph>>(&attribute.content);
    const Attribute* other = b.attribute(attribute.name);
    const auto* others = other != nullptr ? std::get_if<std::shared_ptr<Graph>>(&other->content) : nullptr;
    if (own == nullptr || others == nullptr) continue;
    for (const auto [x, y] : std::views::zip((*own)->outputs, (*others)->outputs)) pairs.emplace_back(x, y);
  }
}

// Gives the draws that have no value yet the ones of a run of the reference.
void fix_draws(Side& side, const std::vector<const Value*>& draws) {
  const TensorMap feeds = side.feeds;
  if (std::ranges::all_of(draws, [&](const Value* draw) { return feeds.contains(draw->name); })) return;
  interp::run_reference(side.model, feeds, {}, [&](const Value& value, Estimate& result) {
    if (std::ranges::contains(draws, &value)) result = Estimate(side.feeds[value.name] = result.rounded());
  });
}

}  // namespace

bool random_nodes_correspond(const Model& a, const Pairs& outputs) {
  if (std::ranges::none_of(all_nodes(*a.graph), [&](const Node* node) { return may_be_random(*node, a); })) return true;
  std::set<std::pair<const Node*, const Node*>> visited;
  std::set<const Node*> paired_in_a;
  std::set<const Node*> paired_in_b;
  for (Pairs waiting = outputs; !waiting.empty();) {
    const auto [x, y] = waiting.back();
    waiting.pop_back();
    const Node* own = x != nullptr ? x->producer() : nullptr;
    const Node* other = y != nullptr ? y->producer() : nullptr;
    if (own == nullptr || other == nullptr || !visited.emplace(own, other).second) continue;
    if (may_be_random(*own, a) && !(paired_in_a.insert(own).second && paired_in_b.insert(other).second)) return false;
    add_sources(*own, *other, waiting);
  }
  return true;
}

bool share_draws(Side& a, Side& b, const std::vector<Change>& changes) {
  const std::vector<const Value*> own = interp::draws_in(a.model);
  const std::vector<const Value*> others = interp::draws_in(b.model);
  // Dropout, Bernoulli and Multinomial draw from their inputs' values, which may differ between the models.
  const auto is_plain = [](const Value* draw) { return draw->producer()->op_type.starts_with("Random"); };
  if (!std::ranges::all_of(own, is_plain) || !std::ranges::all_of(others, is_plain)) return false;

  Pairs pairs;
  for (const Value* draw : own) {
    const auto change = std::ranges::find(changes, draw->producer()->label, &Change::a);
    if (change != changes.end() && change->kind != Change::Kind::kRenamed) continue;
    const std::string& label = change != changes.end() ? change->b : draw->producer()->label;
    const auto other = std::ranges::find(others, label, [](const Value* each) { return each->producer()->label; });
    if (other != others.end()) pairs.emplace_back(draw, *other);
  }
  if (pairs.size() < std::min(own.size(), others.size())) return false;
  fix_draws(a, own);
  for (const auto& [x, y] : pairs) b.feeds[y->name] = a.feeds.at(x->name);
  fix_draws(b, others);
  return true;
}

}  // namespace assay::diff
