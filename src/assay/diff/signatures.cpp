#include "assay/diff/signatures.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "assay/base/text.h"
#include "assay/io/config.h"
#include "assay/ir/cut_out.h"

namespace assay::diff {

const StoredTensor* stored_tensor_of(const Value& value) {
  if (value.is_weight()) return &value.weight;
  const Attribute* held = is_constant(value) ? value.producer()->attribute("value") : nullptr;
  return held != nullptr ? std::get_if<StoredTensor>(&held->content) : nullptr;
}

const Value* original_of(const Value* value) {
  const Node* copy = value->producer();
  if (copy == nullptr || !copy->is("Identity") || copy->inputs().size() != 1 || copy->inputs()[0] == nullptr)
    return value;
  return is_constant(*copy->inputs()[0]) ? copy->inputs()[0] : value;
}

void Signatures::equate(const Value* a, const Value* b) {
  const size_t number = number_for(text("input {}", numbers_.size()));
  for (const Value* value : {a, b}) values_[value] = number;
}

size_t Signatures::of(const Tensor& tensor) {
  if (!ignored_.empty() && ignored_.contains(tensor.type_text())) return number_for("any " + tensor.type_text());
  const size_t hash = std::hash<std::string_view>()(tensor.bytes().view());
  std::vector<Tensor>& alike = tensors_[hash];
  const auto index = std::ranges::find(alike, tensor) - alike.begin();
  if (index == std::ssize(alike)) alike.push_back(tensor);
  return number_for(text("tensor {} {}", hash, index));
}

size_t Signatures::of(const Value& value) {
  if (const Value* original = original_of(&value); original != &value) return of(*original);
  if (const auto known = values_.find(&value); known != values_.end()) return known->second;
  const StoredTensor* stored = stored_tensor_of(value);
  const Tensor* tensor = stored != nullptr ? &stored->tensor : value.constant();
  return values_[&value] = tensor != nullptr ? of(*tensor) : number_for(text("unknown {}", numbers_.size()));
}

size_t Signatures::of_body(const Graph& graph) {
  if (const auto known = bodies_.find(&graph); known != bodies_.end()) return known->second;
  ++depth_;
  for (size_t i = 0; i < graph.inputs.size(); ++i)
    values_[graph.inputs[i]] = number_for(text("argument {} {}", depth_, i));
  add(graph);
  --depth_;
  std::string key = "body";
  for (const Value* output : graph.outputs) key += text(" {}", of(*output));
  return bodies_[&graph] = number_for(key);
}

std::string Signatures::text_of(const Attribute* attribute) {
  const auto one = [&]<class T>(const T& content) -> std::string {
    if constexpr (std::is_same_v<T, StoredTensor>) {
      return text("#{}", of(content.tensor));
    } else if constexpr (std::is_same_v<T, std::shared_ptr<Graph>>) {
      return text("#{}", of_body(*content));
    } else if constexpr (std::is_same_v<T, std::string>) {
      return io::quoted(printable(content));
    } else if constexpr (std::is_arithmetic_v<T>) {
      return text("{}", content);
    } else {
      return text("#{}", number_for("other " + attribute->rest));
    }
  };
  const auto any = [&]<class T>(const T& content) {
    if constexpr (std::ranges::range<T> && !std::is_same_v<T, std::string>) {
      return "[" + join(content | std::views::transform(one) | std::ranges::to<std::vector>(), ",") + "]";
    } else {
      return one(content);
    }
  };
  return attribute != nullptr ? std::visit(any, attribute->content) : "not set";
}

void Signatures::add(const Graph& graph) {
  for (const Node* node : graph.nodes()) {
    std::map<std::string, std::string> attributes;
    for (const Attribute& attribute : node->attributes) attributes[attribute.name] = text_of(&attribute);
    std::string own = text("{} {}", io::quoted(node->op_name()), node->outputs().size());
    for (const auto& [name, content] : attributes) own += text(" {}={}", io::quoted(name), content);
    std::string behind;
    for (const Value* input : node->inputs()) {
      const std::string number = input != nullptr ? text(" {}", of(*input)) : " -";
      own += input == nullptr || is_constant(*original_of(input)) ? number : " v";
      behind += number;
    }
    const size_t local = number_for(own);
    const size_t deep = number_for(text("node {}{}", local, behind));
    nodes_[node] = {local, deep};
    for (size_t i = 0; i < node->outputs().size(); ++i) {
      const Value* output = node->outputs()[i];
      if (output != nullptr && output->constant() == nullptr && stored_tensor_of(*output) == nullptr)
        values_[output] = number_for(text("output {} {}", deep, i));
    }
  }
}

}  // namespace assay::diff
