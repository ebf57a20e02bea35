#include "assay/engines/input_names.h"

#include <utility>

#include "assay/tensor/elements.h"

namespace assay::engines {
namespace {

constexpr size_t kMostAliases = 64;

}  // namespace

void add_input_names(const Graph& graph, wire::Message& request) {
  for (const Value* input : graph.required_inputs()) {
    request.add("input", input->name);
    // What a node passes on is its first input, so no tensor is an alias of two inputs.
    std::vector<const Value*> chain{input};
    for (size_t i = 0; i < chain.size(); ++i) {
      for (const auto& [node, index] : chain[i]->uses()) {
        if (index != 0 || node->outputs().empty() || node->outputs()[0] == nullptr || chain.size() > kMostAliases)
          continue;
        request.add("alias", chain.emplace_back(node->outputs()[0])->name);
      }
    }
  }
}

void add_ports(const Graph& graph, wire::Message& request) {
  const auto add = [&](const std::string& side, const Value& value) {
    const Type& type = value.type;
    Dims numbers{type.is_tensor() ? std::to_underlying(type.dtype) : 0, type.shape ? std::ssize(*type.shape) : -1};
    for (const Dim& dim : type.shape.value_or(Shape())) numbers.push_back(dim.is_number() ? dim.value() : -1);
    const Tensor packed = tensor_of(DType::kInt64, {std::ssize(numbers)}, numbers);
    request.add(side, value.name).add(side + "-type", std::string(packed.bytes().view()));
  };
  for (const Value* input : graph.required_inputs()) add("takes", *input);
  for (const Value* output : graph.outputs) add("gives", *output);
}

}  // namespace assay::engines
