#include "assay/ir/graph.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "assay/base/error.h"
#include "assay/ir/attributes.h"

namespace assay {
namespace {

constexpr size_t kFewValues = 16;

}  // namespace

const Tensor* Value::constant() const {
  if (is_weight()) return weight.is_missing ? nullptr : &weight.tensor;
  if (producer_ == nullptr || !producer_->is("Constant")) return nullptr;
  if (producer_->attributes.size() == 1 && producer_->attributes[0].short_form)
    return &producer_->attributes[0].short_form;
  const Attribute* value = producer_->attribute("value");
  const auto* stored = value != nullptr ? std::get_if<StoredTensor>(&value->content) : nullptr;
  return stored != nullptr && !stored->is_missing ? &stored->tensor : nullptr;
}

bool Node::is(std::string_view standard_op) const { return op_type == standard_op && canonical_domain(domain).empty(); }

std::string Node::op_name() const { return canonical_domain(domain).empty() ? op_type : domain + "." + op_type; }

const Attribute* Node::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name, &Attribute::name);
  return found != attributes.end() ? &*found : nullptr;
}

int64_t Node::integer_or(std::string_view attribute_name, int64_t fallback) const {
  return attribute_or(attributes, attribute_name, fallback);
}

Graph* Node::subgraph(std::string_view attribute_name) const {
  const Attribute* found = attribute(attribute_name);
  const auto* graph = found != nullptr ? std::get_if<std::shared_ptr<Graph>>(&found->content) : nullptr;
  return graph != nullptr ? graph->get() : nullptr;
}

std::vector<Graph*> Node::subgraphs() const {
  std::vector<Graph*> graphs;
  for (const Attribute& each : attributes) {
    if (const auto* one = std::get_if<std::shared_ptr<Graph>>(&each.content)) graphs.push_back(one->get());
    if (const auto* many = std::get_if<Attribute::Graphs>(&each.content)) {
      for (const auto& graph : *many) graphs.push_back(graph.get());
    }
  }
  return graphs;
}

std::vector<const Value*> Node::dependencies() const {
  std::vector<const Value*> values;
  values.reserve(inputs_.size());
  std::unordered_set<const Value*> seen;  // Most nodes read too few values to need it.
  const auto add = [&](const Value* value, const Graph* inner) {
    if (value == nullptr || &value->graph() == inner) return;
    if (values.size() == kFewValues) seen.insert_range(values);
    if (values.size() < kFewValues ? !std::ranges::contains(values, value) : seen.insert(value).second)
      values.push_back(value);
  };
  for (const Value* input : inputs_) add(input, nullptr);
  for (const Graph* graph : subgraphs()) {
    for (const Node* node : graph->nodes()) {
      for (const Value* value : node->dependencies()) add(value, graph);
    }
    for (const Value* output : graph->outputs) add(output, graph);
  }
  return values;
}

Value& Graph::add_value(std::string value_name) {
  Value& value = *values_.emplace_back(std::make_unique<Value>());
  value.name = std::move(value_name);
  value.graph_ = this;
  return value;
}

Node& Graph::add_node(std::vector<Value*> node_inputs, std::vector<Value*> node_outputs) {
  Node& node = *owned_nodes_.emplace_back(std::make_unique<Node>());
  nodes_.push_back(&node);
  node.inputs_ = std::move(node_inputs);
  node.outputs_ = std::move(node_outputs);
  for (size_t i = 0; i < node.inputs_.size(); ++i) {
    if (node.inputs_[i] != nullptr) node.inputs_[i]->uses_.push_back({.node = &node, .index = i});
  }
  for (Value* output : node.outputs_) {
    if (output == nullptr) continue;
    if (output->producer_ != nullptr || output->is_weight()) {
      throw Error(Cause::kInvalidModel, text("the tensor \"{}\" is defined twice", output->name),
                  "give each node's outputs names of their own");
    }
    output->producer_ = &node;
  }
  return node;
}

void Graph::set_input(Node& node, size_t index, Value* value) {
  if (index == node.inputs_.size()) node.inputs_.push_back(nullptr);
  if (Value* old = std::exchange(node.inputs_.at(index), value)) {
    const auto is_this = [&](const Use& use) { return use.node == &node && use.index == index; };
    old->uses_.erase(std::ranges::find_last_if(old->uses_, is_this).begin());
  }
  if (value != nullptr) value->uses_.push_back({.node = &node, .index = index});
}

void Graph::set_output(Node& node, size_t index, Value* value) {
  if (index == node.outputs_.size()) node.outputs_.push_back(nullptr);
  if (Value* old = std::exchange(node.outputs_.at(index), value)) old->producer_ = nullptr;
  if (value != nullptr) value->producer_ = &node;
}

void Graph::unlink(Node& node) {
  for (const Graph* inner : node.subgraphs()) {
    for (Node* each : inner->nodes()) unlink(*each);
  }
  for (size_t i = 0; i < node.inputs_.size(); ++i) set_input(node, i, nullptr);
  for (size_t i = 0; i < node.outputs_.size(); ++i) set_output(node, i, nullptr);
  node.inputs_.clear();
  node.outputs_.clear();
}

std::vector<const Value*> Graph::required_inputs() const {
  std::vector<const Value*> required(inputs.begin(), inputs.end());
  std::erase_if(required, [](const Value* input) { return input->is_weight(); });
  return required;
}

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

int64_t opset_version(const std::vector<Opset>& opsets, std::string_view domain) {
  // ONNX says that the highest version counts if a domain is imported twice.
  int64_t version = 0;
  for (const Opset& opset : opsets) {
    if (canonical_domain(opset.domain) == canonical_domain(domain)) version = std::max(version, opset.version);
  }
  return version;
}

const Function* Model::function_called_by(const Node& node) const {
  const auto found = std::ranges::find_if(functions, [&](const Function& function) {
    return function.name == node.op_type && function.domain == node.domain && function.overload == node.overload;
  });
  return found != functions.end() ? &*found : nullptr;
}

}  // namespace assay
