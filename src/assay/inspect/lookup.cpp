#include "assay/inspect/lookup.h"

#include <algorithm>
#include <unordered_set>

#include "assay/ir/cut_out.h"

namespace assay::inspect {
namespace {

const Node* find_node(const Model& model, const std::string& name) {
  const std::vector<Node*> nodes = all_nodes(*model.graph);
  const auto found = std::ranges::find(nodes, name, &Node::label);
  return found != nodes.end() ? *found : nullptr;
}

const Value* find_tensor(const Model& model, const std::string& name) {
  const Value* found = nullptr;
  for_each_graph(*model.graph, [&](const Graph& graph) {
    for (const auto& value : graph.values()) {
      if (found != nullptr || value->name != name) continue;
      if (value->producer() != nullptr || value->is_weight() || std::ranges::contains(graph.inputs, value.get()))
        found = value.get();
    }
  });
  return found;
}

[[noreturn]] void throw_not_found(const Model& model, const std::string& name) {
  std::vector<std::string> names;
  for (const Node* node : model.graph->nodes()) names.push_back(node->label);
  for (const auto& value : model.graph->values()) names.push_back(value->name);
  throw Error(Cause::kBadInput, text("the model has no node or tensor \"{}\"", name),
              suggest(name, names, "--ir lists them all"));
}

std::vector<const Value*> ends_named(const Model& model, const std::vector<std::string>& names, bool are_inputs) {
  std::vector<const Value*> values;
  for (const std::string& name : names) {
    std::vector<const Value*> own{find_tensor(model, name)};
    if (own[0] == nullptr) {
      const Node& node = node_named(model, name);
      own.assign_range(are_inputs ? node.inputs() : node.outputs());
      std::erase_if(own, [](const Value* value) { return value == nullptr || is_constant(*value); });
    }
    for (const Value* value : own) {
      if (&value->graph() != model.graph.get()) bad_input("\"{}\" is in a subgraph, which cannot be cut", name);
      if (!std::ranges::contains(values, value)) values.push_back(value);
    }
  }
  return values;
}

std::vector<const Value*> outputs_after(const Graph& graph, const std::vector<const Value*>& starts) {
  std::unordered_set<const Value*> reached(starts.begin(), starts.end());
  const auto is_reached = [&](const Value* value) { return starts.empty() || reached.contains(value); };
  for (const Node* node : graph.nodes()) {
    if (std::ranges::any_of(node->dependencies(), is_reached)) reached.insert_range(node->outputs());
  }
  std::vector<const Value*> outputs;
  std::ranges::copy_if(graph.outputs, std::back_inserter(outputs), is_reached);
  return outputs;
}

}  // namespace

const Node& node_named(const Model& model, const std::string& name) {
  if (const Node* node = find_node(model, name)) return *node;
  const Value* value = find_tensor(model, name);
  if (value == nullptr) throw_not_found(model, name);
  if (value->producer() == nullptr) bad_input("no node makes \"{}\"; show it with --tensor", name);
  return *value->producer();
}

const Value& tensor_named(const Model& model, const std::string& name) {
  if (const Value* value = find_tensor(model, name)) return *value;
  const Node* node = find_node(model, name);
  if (node == nullptr || node->outputs().empty() || node->outputs()[0] == nullptr) throw_not_found(model, name);
  return *node->outputs()[0];
}

Model part_between(const Model& model, const std::vector<std::string>& from, const std::vector<std::string>& to,
                   const interp::Types& inputs) {
  const std::vector<const Value*> starts = ends_named(model, from, true);
  const std::vector<const Value*> ends =
      to.empty() ? outputs_after(*model.graph, starts) : ends_named(model, to, false);
  const auto is_start = [&](const Value& value) { return std::ranges::contains(starts, &value); };
  for (const Value* end : ends) {
    if (is_start(*end)) bad_input("the part would start and end at \"{}\"", end->name);
  }
  const std::unordered_set<const Node*> inside(std::from_range, nodes_behind(ends, is_start));
  std::vector<const Node*> nodes;
  std::ranges::copy_if(model.graph->nodes(), std::back_inserter(nodes),
                       [&](const Node* node) { return inside.contains(node); });
  if (nodes.empty()) bad_input("that part has no nodes");

  const interp::Inference types(model, interp::with_named_axes(*model.graph, inputs));
  const auto type_of = [&](const Value& value) {
    const Type& type = types.type_of(value);
    if (type.dtype == DType::kUndefined)
      unsupported("the type of \"{}\" is not known, so the part cannot end there", value.name);
    return type;
  };
  Model part = cut_out(model, {nodes, ends, type_of, is_start});
  part.rest = model.rest;
  for (const Value* start : starts) {
    if (!to.empty() && !std::ranges::contains(part.graph->inputs, start->name, &Value::name))
      bad_input("what --to names does not depend on \"{}\"", start->name);
  }
  return part;
}

}  // namespace assay::inspect
