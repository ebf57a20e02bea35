#include "assay/interp/evaluate.h"

#include "assay/interp/frame.h"
#include "assay/io/schemas.h"
#include "assay/ir/functions.h"
#include "assay/ops/op.h"

namespace assay::interp {
namespace {

[[noreturn]] void unknown_operator(const Node& node, int64_t opset) {
  const std::string domain(canonical_domain(node.domain));
  if (opset == 0) invalid_model("the model does not import the domain \"{}\"", domain.empty() ? "ai.onnx" : domain);
  if (io::is_standard_operator(domain, node.op_type, opset)) {
    unsupported("the reference does not have the operator {} of opset {}", node.op_name(), opset);
  }
  unsupported("the operator {} is unknown: ONNX does not define it in opset {}, and neither does the model",
              node.op_name(), opset);
}

std::vector<Estimate> call(const Function& function, const Node& caller, std::vector<Estimate> inputs,
                           const Setting& outer) {
  if (outer.depth >= kDeepestCalls) invalid_model("its function calls nest more than {} deep", kDeepestCalls);
  const Graph& body = *function.body;
  if (inputs.size() > body.inputs.size() || caller.outputs().size() > body.outputs.size()) {
    invalid_model("it has more inputs or outputs than the function {}", function.name);
  }
  const Setting setting{outer.model, outer.profile, &function.opsets, outer.depth + 1};
  Frame frame(body);
  inputs.resize(body.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) frame.set(*body.inputs[i], std::move(inputs[i]));
  for (const Node* node : body.nodes()) {
    Node bound = *node;
    bound.attributes = bind_attributes(*node, caller, function);
    const auto compute = [&] { return evaluate(bound, frame.inputs_of(*node), setting); };
    frame.finish(*node, outer.depth == 0 ? within(text("{} in its body", node->op_name()), compute) : compute());
  }
  std::vector<Estimate> outputs;
  for (size_t i = 0; i < caller.outputs().size(); ++i) outputs.push_back(frame.get(*body.outputs[i]));
  return outputs;
}

}  // namespace

std::vector<Estimate> evaluate(const Node& node, std::vector<Estimate> inputs, const Setting& setting) {
  if (const Function* function = setting.model.function_called_by(node)) {
    return call(*function, node, std::move(inputs), setting);
  }
  const int64_t opset = opset_version(*setting.opsets, node.domain);
  const ops::Op* op = ops::find_op(node.op_name(), opset);
  if (op == nullptr) {
    std::vector<Type> types;
    for (const Estimate& input : inputs)
      types.push_back(input ? Type::tensor(input.dtype, shape_of(input.dims())) : Type());
    const std::optional<Function> function = io::standard_function(node, opset, types);
    if (!function) unknown_operator(node, opset);
    return call(*function, node, std::move(inputs), setting);
  }

  ops::EvalContext context(node, opset, std::move(inputs), setting.profile);
  op->infer(context);
  op->evaluate(context);
  context.require_attributes_read();
  std::vector<Estimate> outputs = context.take_outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (context.has_output(i) && !outputs[i]) invalid_model("{} has no output {}", node.op_name(), i);
  }
  return outputs;
}

bool has_own_rule(const Node& node, const Model& model) {
  return model.function_called_by(node) == nullptr &&
         ops::find_op(node.op_name(), opset_version(model.opsets, node.domain)) != nullptr;
}

}  // namespace assay::interp
