#include "assay/quantize/layers.h"

#include <algorithm>
#include <cstring>

#include "assay/ir/attributes.h"
#include "assay/tensor/statistics.h"

namespace assay::quantize {
namespace {

constexpr int64_t kSmallestTable = 1 << 16;

// A weight that is an input too may be given another value.
const Tensor* fixed_floats(const Value* value) {
  const Tensor* tensor = value != nullptr ? value->constant() : nullptr;
  const bool is_fit = tensor != nullptr && tensor->dtype() == DType::kFloat32 && tensor->size() > 0 &&
                      !std::ranges::contains(value->graph().inputs, value) && is_all_finite(*tensor);
  return is_fit ? tensor : nullptr;
}

bool is_bias(const Value* value, int64_t outputs) {
  const Tensor* tensor = fixed_floats(value);
  return tensor != nullptr && tensor->dims() == Dims{outputs};
}

// Completes the layer. Returns why the node cannot be quantised, or empty if it can.
std::string fill_in(Layer& layer) {
  const Node& node = *layer.node;
  if (const Node* maker = layer.weight->producer(); node.is("MatMul") && maker != nullptr && maker->is("Transpose") &&
                                                    maker->inputs()[0]->constant() != nullptr &&
                                                    attribute_or(*maker, "perm", Dims{1, 0}) == Dims{1, 0}) {
    layer.weight = maker->inputs()[0];
    layer.reads_transposed = true;
  }
  const Tensor* weight = fixed_floats(layer.weight);
  if (layer.weight->constant() == nullptr) return "its second factor is computed";
  if (weight == nullptr) return "its weights are not finite float32 constants";
  if (layer.is_product() ? weight->rank() != 2 : weight->rank() < 3) return "its weights are no matrix";
  if (node.integer_or("transA", 0) != 0 || attribute_or(node, "alpha", 1.0F) != 1 ||
      attribute_or(node, "beta", 1.0F) != 1)
    return "it scales or transposes its input";
  layer.groups = node.integer_or("group", 1);
  layer.axis = node.is("Conv") || layer.reads_transposed || node.integer_or("transB", 0) != 0 ? 0 : 1;
  if (layer.groups < 1 || weight->dims()[0] % layer.groups != 0 || (layer.groups > 1 && layer.axis == 1))
    return "its groups have no scale for each channel";
  if (!node.is("MatMul")) {
    layer.bias_node = &node;
    return layer.bias() == nullptr || is_bias(layer.bias(), layer.outputs()) ? "" : "its bias is no constant vector";
  }
  if (const Node* next = sole_reader(*node.outputs()[0]); next != nullptr && next->is("Add")) {
    layer.bias_index = next->inputs()[0] == node.outputs()[0] ? 1 : 0;
    if (is_bias(next->inputs()[layer.bias_index], layer.outputs())) layer.bias_node = next;
  }
  return {};
}

bool multiplies(const Node& node) {
  return std::ranges::any_of(std::array{"Conv", "ConvTranspose", "Gemm", "MatMul"},
                             [&](const char* op) { return node.is(op); });
}

// Whether this reader of a table can take it with a scale for each row, so that the floats need not be stored too.
bool reads_by_rows(const Use& use) {
  const Node& node = *use.node;
  if (node.is("Gather")) return use.index == 0 && node.integer_or("axis", 0) == 0;
  if (node.is("Gemm")) return use.index == 1 && node.integer_or("transB", 0) != 0;
  return node.is("Transpose") && std::ranges::all_of(node.outputs()[0]->uses(), [](const Use& next) {
           return next.node->is("MatMul") && next.index == 1;
         });
}

}  // namespace

const Node* sole_reader(const Value& value) {
  if (value.uses().size() != 1 || std::ranges::contains(value.graph().outputs, &value)) return nullptr;
  const Node* reader = value.uses()[0].node;
  const Value* output = reader->outputs().empty() ? nullptr : reader->outputs()[0];
  return output != nullptr && &output->graph() == &value.graph() ? reader : nullptr;
}

std::vector<Layer> find_layers(const Model& model, std::vector<Kept>* others) {
  std::vector<Layer> layers;
  const auto leave = [&](const Node& node, const std::string& why) {
    if (others != nullptr) others->push_back({node.label, node.op_type, "unsupported", why});
  };
  for (const Node* node : all_nodes(*model.graph)) {
    if (node->is("Gather") && node->integer_or("axis", 0) == 0) {
      const Tensor* table = fixed_floats(node->inputs()[0]);
      if (table != nullptr && table->rank() == 2 && table->size() >= kSmallestTable &&
          std::ranges::all_of(node->inputs()[0]->uses(), reads_by_rows))
        layers.push_back({.node = node, .weight = node->inputs()[0]});
    } else if (multiplies(*node)) {
      Layer layer{node, node->inputs()[0], node->inputs()[1]};
      const std::string why = fill_in(layer);
      if (why.empty()) layers.push_back(layer);
      if (!why.empty()) leave(*node, why);
    } else if (node->is("LSTM") || node->is("GRU") || node->is("RNN") || node->is("Einsum")) {
      leave(*node, "assay does not quantise this operator");
    }
  }
  return layers;
}

std::vector<float> floats_of(const Value& constant) {
  const Tensor& tensor = *constant.constant();
  std::vector<float> values(tensor.size());
  std::memcpy(values.data(), tensor.data<char>(), tensor.bytes().size());
  return values;
}

Tensor tensor_from(const std::vector<float>& values, Dims dims) {
  Tensor tensor = Tensor::uninitialized(DType::kFloat32, std::move(dims));
  std::ranges::copy(values, tensor.mutable_data<float>());
  return tensor;
}

}  // namespace assay::quantize
