#include "assay/diff/structure.h"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "assay/base/text.h"
#include "assay/diff/draws.h"
#include "assay/diff/signatures.h"
#include "assay/diff/stored_values.h"
#include "assay/ir/cut_out.h"

namespace assay::diff {
namespace {

using Kind = Change::Kind;
using Nodes = std::vector<const Node*>;

Pairs paired(const std::vector<const Value*>& a, std::vector<const Value*> b) {
  std::set<std::pair<std::string_view, size_t>> unpaired;  // B's names, each with its place
  for (size_t i = 0; i < b.size(); ++i) unpaired.emplace(b[i]->name, i);
  Pairs pairs;
  for (const Value* value : a) {
    const auto named = unpaired.lower_bound({value->name, 0});
    const bool is_there = named != unpaired.end() && named->first == value->name;
    pairs.emplace_back(value, is_there ? std::exchange(b[named->second], nullptr) : nullptr);
    if (is_there) unpaired.erase(named);
  }
  std::erase(b, nullptr);
  auto next = b.begin();
  for (auto& [value, other] : pairs) {
    if (other == nullptr && next != b.end()) other = *next++;
  }
  for (; next != b.end(); ++next) pairs.emplace_back(nullptr, *next);
  return pairs;
}

void compare_interface_values(const Pairs& pairs, std::string_view role, std::vector<Change>& changes) {
  const auto add = [&](const std::string& what) { changes.push_back({.kind = Kind::kInterface, .text = what}); };
  for (const auto& [a, b] : pairs) {
    if (a == nullptr || b == nullptr) {
      add(text("only {} has the {} \"{}\"", a != nullptr ? "A" : "B", role, (a != nullptr ? a : b)->name));
      continue;
    }
    if (a->name != b->name) add(text(R"(the {} "{}" is "{}" in B)", role, a->name, b->name));
    if (a->type != b->type)
      add(text("the {} \"{}\" is {} in A, and {} in B", role, a->name, a->type.to_text(), b->type.to_text()));
  }
}

void compare_opsets(const Model& a, const Model& b, std::vector<Change>& changes) {
  for (const Opset& opset : a.opsets) {
    const int64_t other = opset_version(b.opsets, opset.domain);
    if (other == opset.version || other == 0 || opset.version != opset_version(a.opsets, opset.domain)) continue;
    const std::string_view domain = canonical_domain(opset.domain);
    changes.push_back({.kind = Kind::kOpset,
                       .text = text("the opset of {} is {} in A, and {} in B", domain.empty() ? "ai.onnx" : domain,
                                    opset.version, other)});
  }
}

// For nodes that differ in nothing else.
std::string ends_differ(const Node& a, const Node& b) {
  const auto kind_of = [](const Value* value) {
    if (value == nullptr) return "left out";
    return is_constant(*original_of(value)) ? "a constant" : "computed";
  };
  for (size_t i = 0; i < a.inputs().size(); ++i) {
    if (const std::string_view own = kind_of(a.inputs()[i]), other = kind_of(b.inputs()[i]); own != other)
      return text("input {} is {} in A, and {} in B", i, own, other);
  }
  return text("it has {} in A, and {} in B", counted(std::ssize(a.outputs()), "output"), b.outputs().size());
}

// A viewer opens a model without its data files.
void leave_out_unread_weights(const Model& model, std::string_view side, Signatures& signatures,
                              std::vector<Change>& changes) {
  int64_t count = 0;
  for_each_graph(*model.graph, [&](const Graph& graph) {
    std::vector<const Value*> values(std::from_range, graph.weights);
    for (const Node* node : graph.nodes()) values.append_range(node->outputs());
    for (const Value* value : values) {
      const StoredTensor* stored = value != nullptr ? stored_tensor_of(*value) : nullptr;
      if (stored == nullptr || !stored->is_missing) continue;
      signatures.ignore_values_like(stored->tensor);
      ++count;
    }
  });
  if (count == 0) return;
  changes.push_back({.kind = Kind::kInterface,
                     .text = text("{} of {} could not be read, so weights of those shapes were not compared",
                                  counted(count, "weight"), side)});
}

class Matcher {
 public:
  Matcher(const Graph& a, const Graph& b, Signatures& signatures)
      : signatures_(signatures), left_(without_constants(a)), right_(without_constants(b)) {}

  void match(Structure& structure) {
    std::vector<Change>& changes = structure.changes;
    const auto local = [&](const Node& node) { return std::to_string(signatures_.local(node)); };
    const auto op = [](const Node& node) { return node.op_name(); };
    const auto output = [](const Node& node) {
      return node.outputs().empty() || node.outputs()[0] == nullptr ? "" : node.outputs()[0]->name;
    };
    const auto deep = [&](const Node& node) { return std::to_string(signatures_.deep(node)); };
    pair_by([&](const Node& node) { return deep(node) + " " + node.label; });
    pair_by(deep);
    pair_by([&](const Node& node) { return local(node) + " " + node.label; });
    pair_by([&](const Node& node) { return local(node) + " " + output(node); });
    pair_by([&](const Node& node) { return op(node) + " " + output(node); });
    pair_by(local);
    pair_by([&](const Node& node) { return op(node) + " " + node.label; });
    pair_by(op, true);

    const auto copies_constant = [](const Node* node) {
      return node->outputs().size() == 1 && node->outputs()[0] != nullptr &&
             original_of(node->outputs()[0]) != node->outputs()[0];
    };
    for (Nodes* nodes : {&left_, &right_}) std::erase_if(*nodes, copies_constant);
    for (const Node* node : left_) changes.push_back({.kind = Kind::kRemoved, .op = node->op_name(), .a = node->label});
    for (const Node* node : right_) changes.push_back({.kind = Kind::kAdded, .op = node->op_name(), .b = node->label});
    for (const auto& [a, b] : pairs_) {
      structure.twins[a] = {b, signatures_.local(*a) == signatures_.local(*b)};
      Change change{.kind = Kind::kChanged,
                    .op = a->op_name(),
                    .a = a->label,
                    .b = b->label,
                    .text = difference(*a, *b, ValueDisplay::kAll),
                    .without_weights = difference(*a, *b, ValueDisplay::kNoWeights)};
      if (change.text.empty()) change.kind = Kind::kRenamed;
      if (!change.text.empty()) match_subgraphs(*a, *b, structure);
      if (!change.text.empty() || a->label != b->label) changes.push_back(std::move(change));
    }
  }

 private:
  static Nodes without_constants(const Graph& graph) {
    Nodes nodes(std::from_range, graph.nodes());
    std::erase_if(nodes, [](const Node* node) { return node->is("Constant"); });
    return nodes;
  }

  void match_subgraphs(const Node& a, const Node& b, Structure& structure) {
    for (const Attribute& attribute : a.attributes) {
      const Attribute* other = b.attribute(attribute.name);
      const auto* own_body = std::get_if<std::shared_ptr<Graph>>(&attribute.content);
      const auto* other_body = other != nullptr ? std::get_if<std::shared_ptr<Graph>>(&other->content) : nullptr;
      if (own_body == nullptr || other_body == nullptr) continue;
      Structure inner;
      Matcher(**own_body, **other_body, signatures_).match(inner);
      structure.inner_changes.append_range(inner.all_changes());
    }
  }

  // Nodes with one key are paired in order; `needs_as_many` asks that both models have as many of them.
  void pair_by(const std::function<std::string(const Node&)>& key, bool needs_as_many = false) {
    std::map<std::string, std::deque<const Node*>> waiting;
    std::map<std::string, size_t> wanted;
    for (const Node* node : right_) waiting[key(*node)].push_back(node);
    for (const Node* node : left_) ++wanted[key(*node)];
    if (needs_as_many)
      std::erase_if(waiting, [&](const auto& entry) { return entry.second.size() != wanted[entry.first]; });
    std::set<const Node*> taken;
    for (const Node* node : left_) {
      std::deque<const Node*>& others = waiting[key(*node)];
      if (others.empty()) continue;
      taken.insert({node, pairs_.emplace_back(node, others.front()).second});
      others.pop_front();
    }
    for (Nodes* nodes : {&left_, &right_})
      std::erase_if(*nodes, [&](const Node* node) { return taken.contains(node); });
  }

  std::string difference(const Node& a, const Node& b, ValueDisplay display) {
    if (signatures_.local(a) == signatures_.local(b)) return {};
    std::vector<std::string> parts;
    std::set<std::string> names;
    for (const Node* node : {&a, &b}) names.insert_range(node->attributes | std::views::transform(&Attribute::name));
    for (const std::string& name : names) {
      const std::string before = signatures_.text_of(a.attribute(name));
      const std::string after = signatures_.text_of(b.attribute(name));
      if (before == after) continue;
      const bool shows_both = can_show(a.attribute(name), display) && can_show(b.attribute(name), display);
      parts.push_back(shows_both && !after.starts_with('#')
                          ? text("{} is {} in A, and {} in B", name, before, after)
                          : text("{} {}", name, attributes_differ(a.attribute(name), b.attribute(name))));
    }
    for (const auto& [in_a, in_b] : std::views::zip(a.inputs(), b.inputs())) {
      if (in_a == nullptr || in_b == nullptr) continue;
      const Value* x = original_of(in_a);
      const Value* y = original_of(in_b);
      if (!is_constant(*x) || !is_constant(*y) || signatures_.of(*x) == signatures_.of(*y)) continue;
      const bool are_tensors = x->constant() != nullptr && y->constant() != nullptr;
      parts.push_back(text("the constant \"{}\" {}", x->name,
                           are_tensors ? constants_differ(*x->constant(), *y->constant(), display) : "differs"));
    }
    if (a.inputs().size() != b.inputs().size())
      parts.push_back(text("it has {} in A, and {} in B", counted(std::ssize(a.inputs()), "input"), b.inputs().size()));
    return parts.empty() ? ends_differ(a, b) : join(parts, "; ");
  }

  Signatures& signatures_;
  Nodes left_, right_;  // not yet paired
  std::vector<std::pair<const Node*, const Node*>> pairs_;
};

}  // namespace

std::vector<Change> Structure::all_changes() const {
  std::vector<Change> all = changes;
  all.append_range(inner_changes);
  return all;
}

Interface::Interface(const Graph& a, const Graph& b)
    : inputs(paired(a.required_inputs(), b.required_inputs())),
      outputs(paired({a.outputs.begin(), a.outputs.end()}, {b.outputs.begin(), b.outputs.end()})) {}

Structure compare_structure(const Model& a, const Model& b, const Interface& interface) {
  Structure structure;
  compare_interface_values(interface.inputs, "input", structure.changes);
  compare_interface_values(interface.outputs, "output", structure.changes);
  compare_opsets(a, b, structure.changes);

  Signatures signatures;
  leave_out_unread_weights(a, "A", signatures, structure.changes);
  leave_out_unread_weights(b, "B", signatures, structure.changes);
  for (const auto& [x, y] : interface.inputs) signatures.equate(x, y);
  signatures.add(*a.graph);
  signatures.add(*b.graph);
  Matcher(*a.graph, *b.graph, signatures).match(structure);

  const auto has = [&](Kind kind) { return std::ranges::contains(structure.changes, kind, &Change::kind); };
  const auto is_same = [&](const auto& pair) {
    return pair.first != nullptr && pair.second != nullptr && signatures.of(*pair.first) == signatures.of(*pair.second);
  };
  const bool is_wired_alike =
      std::ranges::all_of(interface.outputs, is_same) && random_nodes_correspond(a, interface.outputs);
  if (!is_wired_alike && !has(Kind::kInterface) && !has(Kind::kRemoved) && !has(Kind::kAdded) && !has(Kind::kChanged)) {
    structure.changes.push_back(
        {.kind = Kind::kRewired, .text = "the models have the same nodes, connected in another way"});
  }
  const auto has_one_type = [](const auto& pair) {
    return pair.first != nullptr && pair.second != nullptr && pair.first->type == pair.second->type;
  };
  const auto calls = [](const Model& model) {
    bool found = false;
    for_each_graph(*model.graph, [&](const Graph& graph) {
      found |= std::ranges::any_of(graph.nodes(),
                                   [&](const Node* node) { return model.function_called_by(*node) != nullptr; });
    });
    return found;
  };
  structure.is_identical = is_wired_alike && !has(Kind::kOpset) &&
                           std::ranges::all_of(interface.inputs, has_one_type) && !calls(a) && !calls(b);
  return structure;
}

}  // namespace assay::diff
