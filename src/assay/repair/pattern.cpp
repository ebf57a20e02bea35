#include "assay/repair/pattern.h"

#include <algorithm>
#include <ranges>

#include "assay/ir/cut_out.h"

namespace assay::repair {
namespace {

const Node* maker_of(const Value* value, const NoOps& no_ops) {
  while (no_ops.contains(value)) value = no_ops.at(value);
  return value != nullptr && !is_constant(*value) ? value->producer() : nullptr;
}

bool reads_from(const Node& reader, const Node& maker, const NoOps& no_ops = {}) {
  return std::ranges::any_of(reader.inputs(), [&](const Value* input) { return maker_of(input, no_ops) == &maker; });
}

// Those that the node reads from, and those that read it.
Group neighbours_of(const Node& node, const NoOps& no_ops = {}) {
  Group neighbours;
  for (const Value* input : node.inputs()) {
    if (const Node* maker = maker_of(input, no_ops)) neighbours.push_back(maker);
  }
  std::vector<const Value*> results(std::from_range, node.outputs());
  for (size_t i = 0; i < results.size(); ++i) {
    for (const Use& use : results[i] != nullptr ? results[i]->uses() : std::vector<Use>()) {
      neighbours.push_back(use.node);
      const Value* next = use.node->outputs().empty() ? nullptr : use.node->outputs()[0];
      if (no_ops.contains(next) && no_ops.at(next) == results[i]) results.push_back(next);
    }
  }
  return neighbours;
}

// An engine computes such a node while it loads the model, and so with other code.
bool reads_only_constants(const Node& node, const interp::Inference& types) {
  return std::ranges::all_of(node.dependencies(),
                             [&](const Value* v) { return is_constant(*v) || types.known(v).elements; });
}

bool has_default_sizes(const Attribute& attribute, const Dims& sizes) {
  const int64_t usual = attribute.name == "strides" || attribute.name == "dilations" ? 1 : 0;
  return attribute.name != "axes" && std::ranges::all_of(sizes, [&](int64_t size) { return size == usual; });
}

}  // namespace

std::set<const Value*> links_in(const Model& fault) {
  std::set<const Value*> links;
  for (const auto& value : fault.graph->values()) {
    const auto is_first_reader = [&](const Use& use) { return use.node == value->uses()[0].node; };
    const bool is_computed = value->producer() != nullptr && !is_constant(*value);
    if (is_computed ? !value->uses().empty() : !std::ranges::all_of(value->uses(), is_first_reader))
      links.insert(value.get());
  }
  return links;
}

bool has_trait(const Node& node, const Attribute& attribute) {
  const Attribute* own = node.attribute(attribute.name);
  if (own == nullptr || own->content.index() != attribute.content.index()) return false;
  if (const auto* mode = std::get_if<std::string>(&attribute.content))
    return *mode == std::get<std::string>(own->content);
  if (const auto* number = std::get_if<int64_t>(&attribute.content)) {
    const auto kind_of = [](int64_t n) { return std::clamp<int64_t>(n, -1, 2); };
    return attribute.name == "axis" || kind_of(*number) == kind_of(std::get<int64_t>(own->content));
  }
  const auto* sizes = std::get_if<Dims>(&attribute.content);
  return sizes == nullptr || has_default_sizes(attribute, *sizes) ||
         !has_default_sizes(*own, std::get<Dims>(own->content));
}

Pattern::Pattern(const Model& fault, const interp::Inference& types, const Node& anchor)
    : types_(types), nodes_{&anchor}, links_(links_in(fault)) {
  for (size_t i = 0; i < nodes_.size(); ++i) {
    for (const Node* next : neighbours_of(*nodes_[i])) {
      if (std::ranges::contains(fault.graph->nodes(), next) && !std::ranges::contains(nodes_, next))
        nodes_.push_back(next);
    }
  }
}

// Which input a link goes to is left open, since the operands of a sum or a product come in either order.
bool Pattern::fits(const Node& node, const Group& found, const Haystack& in) const {
  const Node& own = *nodes_[found.size()];
  const auto have_one_type = [&](const auto& pair) {
    const DType a = types_.known(std::get<0>(pair)).type.dtype;
    const DType b = in.types.known(std::get<1>(pair)).type.dtype;
    return a == b || a == DType::kUndefined || b == DType::kUndefined;
  };
  const auto is_linked_alike = [&](const auto& pair) {
    const auto [before, match] = pair;
    return (!reads_from(own, *before) || reads_from(node, *match, in.no_ops)) &&
           (!reads_from(*before, own) || reads_from(*match, node, in.no_ops));
  };
  return node.op_name() == own.op_name() && !std::ranges::contains(found, &node) &&
         std::ranges::all_of(std::views::zip(own.inputs(), node.inputs()), have_one_type) &&
         std::ranges::all_of(std::views::zip(own.outputs(), node.outputs()), have_one_type) &&
         std::ranges::all_of(std::views::zip(nodes_, found), is_linked_alike) &&
         (nodes_.size() > 1 ||
          !std::ranges::all_of(own.dependencies(), [](const Value* v) { return is_constant(*v); }) ||
          reads_only_constants(node, in.types));
}

bool Pattern::extend(Group& found, const Haystack& in) const {
  if (found.size() == nodes_.size()) return true;
  const Node& next = *nodes_[found.size()];
  const auto beside = std::ranges::find_if(
      nodes_, [&](const Node* node) { return reads_from(next, *node) || reads_from(*node, next); });
  for (const Node* node : neighbours_of(*found.at(beside - nodes_.begin()), in.no_ops)) {
    if (!fits(*node, found, in)) continue;
    found.push_back(node);
    if (extend(found, in)) return true;
    found.pop_back();
  }
  return false;
}

std::vector<Pattern::Place> Pattern::places_in(const Model& model, const interp::Inference& types, NoOps no_ops) const {
  // A node that does nothing may itself be part of the fault.
  std::erase_if(no_ops, [&](const auto& entry) {
    return std::ranges::contains(nodes_, entry.first->producer()->op_type, &Node::op_type);
  });
  const Haystack in{types, std::move(no_ops)};
  std::vector<Place> places;
  for (const Node* first : all_nodes(*model.graph)) {
    Place place{{first}};
    if (!fits(*first, {}, in) || !extend(place.nodes, in)) continue;
    for (const auto [own, value] : std::views::zip(nodes_[0]->inputs(), first->inputs())) {
      if (value == nullptr) continue;
      const bool is_shared = links_.contains(own) && (own->producer() == nullptr || is_constant(*own));
      if (is_shared || std::ranges::contains(place.nodes, maker_of(value, in.no_ops))) place.links.insert(value);
    }
    places.push_back(std::move(place));
  }
  return places;
}

}  // namespace assay::repair
