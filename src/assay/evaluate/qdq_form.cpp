#include "assay/evaluate/qdq_form.h"

#include <algorithm>
#include <ranges>

#include "assay/base/error.h"
#include "assay/quantize/editor.h"
#include "assay/tensor/elements.h"

namespace assay::evaluate {
namespace {

// Where an operator has its operands, each of which is followed by its scale and zero point.
struct QuantizedOperator {
  std::string_view name, plain;
  std::vector<size_t> operands;  // none for every third from 2 on
  size_t result_scale;
  size_t bias = 0;
};

std::optional<QuantizedOperator> quantized_operator(const Node& node) {
  const std::vector<QuantizedOperator> all{{"QLinearConv", "Conv", {0, 3}, 6, 8},
                                           {"QLinearMatMul", "MatMul", {0, 3}, 6},
                                           {"QGemm", "Gemm", {0, 3}, 7, 6},
                                           {"QLinearAdd", "Add", {0, 3}, 6},
                                           {"QLinearMul", "Mul", {0, 3}, 6},
                                           {"QLinearConcat", "Concat", {}, 0},
                                           {"QLinearSigmoid", "Sigmoid", {0}, 3},
                                           {"QLinearLeakyRelu", "LeakyRelu", {0}, 3},
                                           {"QLinearSoftmax", "Softmax", {0}, 3},
                                           {"QLinearAveragePool", "AveragePool", {0}, 3},
                                           {"QLinearGlobalAveragePool", "GlobalAveragePool", {0}, 3}};
  const auto found = std::ranges::find(all, node.op_type, &QuantizedOperator::name);
  const bool is_plain =
      found != all.end() && node.integer_or("channels_last", 0) == 0 && node.integer_or("opset", 13) >= 13 &&
      node.inputs().size() > found->result_scale + 1 &&
      std::ranges::none_of(std::span(node.inputs()).first(found->plain == "Gemm" ? 6 : found->result_scale + 2),
                           [](const Value* input) { return input == nullptr; });
  return is_plain && node.inputs()[found->result_scale] != nullptr ? std::optional(*found) : std::nullopt;
}

void write_as_qdq(const Node& node, QuantizedOperator op, quantize::Editor& editor) {
  const auto input = [&](size_t index) { return editor.value(node.inputs().at(index)); };
  if (op.operands.empty())
    op.operands.assign_range(std::views::iota(size_t{2}, node.inputs().size() - 2) | std::views::stride(3));
  const bool has_output_rows = op.plain == "Conv" || node.integer_or("transB", 0) != 0;
  std::vector<Value*> floats;
  for (const size_t at : op.operands) {
    floats.push_back(editor.add("DequantizeLinear", {input(at), input(at + 1), input(at + 2)},
                                editor.fresh(input(at)->name + "_dequantized"),
                                {{"axis", int64_t{at == 3 && has_output_rows ? 0 : 1}}}));
  }
  if (op.bias > 0 && op.bias < node.inputs().size() && node.inputs()[op.bias] != nullptr) {
    const Tensor* of_input = node.inputs()[1]->constant();
    const Tensor* of_weights = node.inputs()[4]->constant();
    if (of_input == nullptr || of_weights == nullptr) unsupported("the scales of {} are no constants", node.label);
    std::vector<double> scales = numbers_of(*of_weights);
    for (double& scale : scales) scale *= number_at(*of_input, 0);
    const std::string& name = input(op.bias)->name;
    floats.push_back(editor.add(
        "DequantizeLinear",
        {input(op.bias), editor.weight(name + "_scale", tensor_of(DType::kFloat32, of_weights->dims(), scales))},
        editor.fresh(name + "_dequantized"), {{"axis", int64_t{0}}}));
  }
  Value* integers = editor.value(node.outputs().at(0));
  Value* result = editor.replace(node, std::string(op.plain), floats, editor.fresh(integers->name + "_float"));
  std::ranges::copy_if(node.attributes, std::back_inserter(result->mutable_producer()->attributes),
                       [](const Attribute& each) { return each.name != "channels_last" && each.name != "opset"; });
  editor.add("QuantizeLinear", {result, input(op.result_scale), input(op.result_scale + 1)}, integers);
}

}  // namespace

Model in_qdq_form(const Model& model) {
  quantize::Editor editor(model);
  for (const Node* node : model.graph->nodes()) {
    if (const std::optional<QuantizedOperator> op = quantized_operator(*node)) write_as_qdq(*node, *op, editor);
  }
  return editor.finish();
}

}  // namespace assay::evaluate
