#include "assay/verify/steps/exact_form.h"

#include <algorithm>
#include <utility>

#include "assay/ir/copier.h"
#include "assay/ir/cut_out.h"
#include "assay/ir/group.h"
#include "assay/ir/order.h"
#include "assay/tensor/elements.h"

namespace assay::verify {
namespace {

Value* operand(const Node& node, size_t index) { return index < node.inputs().size() ? node.inputs()[index] : nullptr; }

void recast(Node& node, const std::string& op_type, const std::vector<Value*>& inputs) {
  node.op_type = op_type;
  node.domain.clear();
  if (op_type != "Conv") node.attributes.clear();
  for (size_t i = 0; i < std::max(node.inputs().size(), inputs.size()); ++i)
    Graph::set_input(node, i, i < inputs.size() ? inputs[i] : nullptr);
}

class Unrounder {
 public:
  void visit(Node& node) {
    if (node.outputs().empty() || node.outputs()[0] == nullptr || operand(node, 0) == nullptr) return;
    node_ = &node;
    const auto reads_floats = [](const Use& use) { return is_dequantize(*use.node) && use.index == 0; };
    const Value& output = *node.outputs()[0];
    if (node.is("DynamicQuantizeLinear") ||
        (is_quantize(node) && !output.uses().empty() && std::ranges::all_of(output.uses(), reads_floats) &&
         !std::ranges::contains(output.graph().outputs, &output))) {
      pass_on(node);
    } else if (floats_.contains(operand(node, 0)) && is_dequantize(node)) {
      recast(node, "Identity", {operand(node, 0)});
    } else if (floats_.contains(operand(node, 0)) && (node.is("MatMulInteger") || node.is("ConvInteger"))) {
      recast(node, node.is("ConvInteger") ? "Conv" : "MatMul",
             {operand(node, 0), centred(operand(node, 1), operand(node, 3))});
    } else if (node.op_type == "DynamicQuantizeMatMul") {
      multiply(operand(node, 2), operand(node, 3), operand(node, 4));
    } else if (floats_.contains(operand(node, 0)) && node.op_type == "MatMulIntegerToFloat") {
      multiply(operand(node, 3), operand(node, 5), operand(node, 6));
    }
  }

 private:
  // The scale becomes 1, and the zero point 0.
  void pass_on(Node& node) {
    recast(node, "Identity", {operand(node, 0)});
    floats_.insert(node.outputs()[0]);
    for (size_t i = 1; i < node.outputs().size(); ++i) {
      Value* parameter = node.outputs()[i];
      if (parameter == nullptr) continue;
      Graph::set_output(node, i, nullptr);
      parameter->graph().weights.emplace_back(parameter)->weight = {scalar_of(DType::kFloat32, i == 1 ? 1 : 0)};
    }
  }

  Value* add(const std::string& op_type, std::vector<Value*> inputs) {
    Graph& graph = node_->outputs()[0]->graph();
    Value* result = &graph.add_value(text("{}/exact{}", node_->outputs()[0]->name, added_++));
    Node& added = graph.add_node(std::move(inputs), {result});
    added.op_type = op_type;
    added.label = node_->label;
    if (op_type == "Cast") added.attributes = {{"to", int64_t{std::to_underlying(DType::kFloat32)}}};
    return result;
  }

  Value* centred(Value* integers, Value* zero) {
    if (floats_.contains(integers)) return integers;
    return zero != nullptr ? add("Sub", {add("Cast", {integers}), add("Cast", {zero})}) : add("Cast", {integers});
  }

  void multiply(Value* scale, Value* zero, Value* bias) {
    Value* product = add("Mul", {add("MatMul", {operand(*node_, 0), centred(operand(*node_, 1), zero)}), scale});
    bias != nullptr ? recast(*node_, "Add", {product, bias}) : recast(*node_, "Identity", {product});
  }

  std::unordered_set<const Value*> floats_;  // those that were integers
  Node* node_ = nullptr;
  int added_ = 0;
};

}  // namespace

Model with_exact_activations(const Model& model) {
  Model exact = with_outputs(model, {});
  Unrounder unrounder;
  for (Node* node : all_nodes(*exact.graph)) unrounder.visit(*node);
  put_in_order(exact);
  return exact;
}

const Node* remaining_quantizer(const Model& model) {
  for (const Node* node : all_nodes(*model.graph)) {
    const std::string& name = node->op_type;
    if (is_quantize(*node) || name.starts_with("QLinear") || name.starts_with("DynamicQuantize") ||
        name == "QAttention" || name == "QGemm")
      return node;
  }
  return nullptr;
}

}  // namespace assay::verify
