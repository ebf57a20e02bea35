#include "assay/quantize/editor.h"

#include <ranges>
#include <utility>

#include "assay/ir/labels.h"
#include "assay/ir/order.h"
#include "assay/ir/unused.h"
#include "assay/tensor/elements.h"

namespace assay::quantize {

Editor::Editor(const Model& model) : made_(model) {
  made_.file.clear();
  made_.graph = copier_.copy_graph(*model.graph);
  current_ = made_.graph.get();
  for (const auto [original, copy] : std::views::zip(all_nodes(*model.graph), all_nodes(graph())))
    nodes_[original] = copy;
  for_each_graph(graph(), [&](const Graph& inner) {
    for (const auto& each : inner.values()) names_.insert(each->name);
    for (const Node* each : inner.nodes()) names_.insert(each->name);
  });
}

std::string Editor::unused_name(const std::string& stem) {
  std::string name = stem;
  for (size_t number = names_.size(); !names_.insert(name).second; ++number) name = stem + "_" + std::to_string(number);
  return name;
}

Value* Editor::fresh(const std::string& stem) { return &current_->add_value(unused_name(stem)); }

Value* Editor::weight(const std::string& stem, const Tensor& tensor) {
  constexpr int64_t kLarge = 256;
  for (auto [known, end] = weights_.equal_range(stem); known != end; ++known) {
    if (known->second->weight.tensor == tensor) return known->second;
  }
  Graph* const before = std::exchange(current_, &graph());
  Value* added = local_weight(stem, tensor);
  current_ = before;
  if (tensor.size() >= kLarge) weights_.emplace(stem, added);
  return added;
}

Value* Editor::local_weight(const std::string& stem, Tensor tensor) {
  Value* added = current_->weights.emplace_back(fresh(stem));
  added->weight = {std::move(tensor)};
  return added;
}

Value* Editor::integers(const Dims& values) {
  return weight("sizes", tensor_of(DType::kInt64, {std::ssize(values)}, values));
}

std::string Editor::imported(const std::string& domain) {
  if (opset_version(made_.opsets, domain) == 0) made_.opsets.push_back({domain, 1});
  return domain;
}

Value* Editor::add(const std::string& op_type, std::vector<Value*> inputs, Value* output,
                   std::vector<Attribute> attributes) {
  Node& added = output->graph().add_node(std::move(inputs), {output});
  added.op_type = op_type;
  added.attributes = std::move(attributes);
  added.name = unused_name(output->name + "/" + op_type);
  return output;
}

Value* Editor::reduce(const std::string& op_type, Value* input, const Dims& axes) {
  std::vector inputs{input};
  std::vector<Attribute> attributes{{"keepdims", int64_t{0}}};
  if (!axes.empty() && opset_version(made_.opsets, "") >= 18) inputs.push_back(integers(axes));
  if (!axes.empty() && inputs.size() == 1) attributes.push_back({"axes", axes});
  return add(op_type, inputs, fresh(input->name + "_reduced"), attributes);
}

Value* Editor::replace(const Node& original, const std::string& op_type, std::vector<Value*> inputs, Value* output) {
  Graph::unlink(node(original));
  replaced_.insert(&node(original));
  Node& added = *add(op_type, std::move(inputs), output)->mutable_producer();
  added.name = original.label;
  added.rest = original.rest;
  return output;
}

Model Editor::finish() {
  for_each_graph(graph(), [&](Graph& inner) {
    std::vector<Node*> order = inner.nodes();
    std::erase_if(order, [&](const Node* each) { return replaced_.contains(each); });
    inner.reorder(std::move(order));
  });
  put_in_order(made_);
  remove_dead_nodes(graph());
  remove_unused_weights(graph(), true);
  assign_labels(made_);
  return made_;
}

}  // namespace assay::quantize
