#include "assay/engines/refusal.h"

#include <set>

#include "assay/interp/evaluate.h"
#include "assay/interp/reference.h"
#include "assay/io/schemas.h"

namespace assay::engines {
namespace {

void require_valid(const Model& model, const TensorMap& feeds) {
  try {
    interp::run_reference(model, feeds);
  } catch (const Error& error) {
    if (error.cause() != Cause::kInvalidModel) return;
    std::vector<std::string> inputs;
    for (const auto& [name, tensor] : feeds) inputs.push_back(text("{} {}", name, tensor.type_text()));
    throw Error(Cause::kInvalidModel, text("the model cannot run on these inputs: {}", error.what()),
                text("the model or its inputs are at fault, not the engine. They were {}; choose others with --shape, "
                     "--range or --inputs, or export the model again",
                     inputs.empty() ? "none" : abridge(inputs)));
  }
}

}  // namespace

Finding explain(const EngineFailure& failure, const Model& model, const TensorMap& feeds) {
  Finding finding = failure.finding();
  if (failure.kind() != EngineFailure::Kind::kRefusal) return finding;
  require_valid(model, feeds);

  // An operator that the engine's message names, and that nobody defines.
  std::set<std::string> unknown;
  for (const Node* node : model.graph->nodes()) {
    const std::string domain(canonical_domain(node->domain));
    if (!finding.message.contains(node->op_type) || interp::has_own_rule(*node, model) ||
        model.function_called_by(*node) != nullptr ||
        io::is_standard_operator(domain, node->op_type, opset_version(model.opsets, domain))) {
      continue;
    }
    unknown.insert(node->op_name());
    finding.nodes.push_back(node->label);
  }
  if (unknown.empty()) return finding;
  finding.details.insert(finding.details.begin(), finding.message);
  finding.rule = Rule::kUnknownOperator;
  finding.message = text("the operator {} is unknown to ONNX and to the engine (at {})",
                         abridge(std::vector<std::string>(std::from_range, unknown)), abridge(finding.nodes));
  finding.help =
      "load its library with the engine's option extension=PATH, or export the model with standard operators";
  return finding;
}

}  // namespace assay::engines
