#include "assay/io/checker.h"

#include <onnx/checker.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <map>

#include "assay/base/isolated.h"
#include "assay/io/encode.h"
#include "assay/io/proto.h"
#include "assay/io/schemas.h"
#include "assay/ir/labels.h"

namespace assay::io {
namespace {

constexpr size_t kMaxInlineTensorBytes = 1024;
constexpr size_t kLongestMessage = 400;

// Keeps the first line only, since the checker appends a dump of the node.
std::string message_of(const std::exception& error) {
  const std::string_view whole = error.what();
  return std::string(trim(whole.substr(0, std::min(whole.find('\n'), kLongestMessage))));
}

std::string problem_of(const Node& node, const onnx::NodeProto& proto, const std::vector<Opset>& opsets) {
  const std::string domain(canonical_domain(node.domain));
  const int64_t opset = opset_version(opsets, domain);
  if (opset == 0) return text("the model imports no opset for its domain \"{}\"", node.domain);
  if (is_unknown_opset(domain, opset) || is_runtime_extension(node, opset)) return {};
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type, as_version(opset), domain);
  if (schema == nullptr) {
    if (!domain.empty()) return {};
    const int64_t first = first_opset_with(node.op_type);
    return first > 0 ? text("{} came with opset {}, and the model has opset {}", node.op_type, first, opset)
                     : text("ONNX has no operator {}", node.op_type);
  }
  try {
    schema->Verify(proto);
    return {};
  } catch (const std::exception& error) {
    return message_of(error);
  }
}

template <class Protos>
void check_nodes(const Graph& graph, const Protos& protos, const Model& model, const std::vector<Opset>& opsets,
                 CheckerErrors& found) {
  for (int i = 0; i < protos.size(); ++i) {
    const Node& node = *graph.nodes()[i];
    std::string problem = model.function_called_by(node) != nullptr ? "" : problem_of(node, protos[i], opsets);
    if (!problem.empty()) found.nodes.emplace_back(&node, std::move(problem));
    for (int at = 0; at < protos[i].attribute_size(); ++at) {
      if (const auto* inner = std::get_if<std::shared_ptr<Graph>>(&node.attributes[at].content))
        check_nodes(**inner, protos[i].attribute(at).g().node(), model, opsets, found);
    }
  }
}

// The checker expands this operator's body without the attribute's default, and then rejects its own work.
void spell_out_axes(google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes) {
  for (onnx::NodeProto& node : nodes) {
    if (node.op_type() == "MeanVarianceNormalization" && canonical_domain(node.domain()).empty() &&
        node.attribute().empty())
      *node.add_attribute() = onnx::OpSchemaRegistry::Schema(node.op_type())->attributes().at("axes").default_value;
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) spell_out_axes(*attribute.mutable_g()->mutable_node());
    }
  }
}

// ONNX's shape inference trusts attributes and ranks: it divides by zero, and reads past the end.
std::string problem_of(const onnx::ModelProto& proto) {
  const auto check = [&]() -> std::string {
    try {
      onnx::checker::check_model(proto, true);
      return {};
    } catch (const std::exception& error) {
      return message_of(error);
    }
  };
  return call_isolated(check).value_or("ONNX's shape inference crashes on this model");
}

}  // namespace

bool is_runtime_extension(const Node& node, int64_t opset) {
  // Each with the first opset in which ONNX Runtime no longer takes its own.
  static const std::map<std::string_view, int64_t> kAdded{
      {"Affine", INT64_MAX},         {"Crop", INT64_MAX},         {"DynamicSlice", INT64_MAX},
      {"ImageScaler", INT64_MAX},    {"LayerNormalization", 17},  {"MeanVarianceNormalization", 9},
      {"MemcpyFromHost", INT64_MAX}, {"MemcpyToHost", INT64_MAX}, {"ParametricSoftplus", INT64_MAX},
      {"Scale", INT64_MAX},          {"ScaledTanh", INT64_MAX},   {"SimplifiedLayerNormalization", INT64_MAX},
      {"ThresholdedRelu", 10}};
  const auto found = kAdded.find(node.op_type);
  return canonical_domain(node.domain).empty() && found != kAdded.end() && opset < found->second;
}

CheckerErrors run_checker(const Model& model) {
  // The checker looks for no file at a location that starts with '#'.
  const auto place = [](const StoredTensor& stored, bool) {
    return stored.tensor.bytes().size() > kMaxInlineTensorBytes || stored.is_missing
               ? std::optional(ExternalPlace{"#weights"})
               : std::nullopt;
  };
  auto proto = parse_rest<onnx::ModelProto>(encode_model(model, {.place = place}).flatten());
  proto.set_ir_version(std::min(proto.ir_version(), newest_ir_version()));
  CheckerErrors found;
  if (!model.opsets.empty()) check_nodes(*model.graph, proto.graph().node(), model, model.opsets, found);
  for (int i = 0; i < proto.functions_size(); ++i)
    check_nodes(*model.functions[i].body, proto.functions(i).node(), model, model.functions[i].opsets, found);
  spell_out_axes(*proto.mutable_graph()->mutable_node());
  for (onnx::FunctionProto& function : *proto.mutable_functions()) spell_out_axes(*function.mutable_node());
  // The checker would stop at an operator that it does not know.
  const bool has_extension = std::ranges::any_of(all_nodes(*model.graph), [&](const Node* node) {
    return is_runtime_extension(*node, opset_version(model.opsets, ""));
  });
  if (found.nodes.empty() && unknown_opsets(model).empty() && !has_extension) found.other = problem_of(proto);
  return found;
}

void require_checker_passes(const Model& model) {
  const CheckerErrors found = run_checker(model);
  for (const auto& [node, problem] : found.nodes) invalid_model("{}: {}", describe(*node), problem);
  if (!found.other.empty()) invalid_model("{}", found.other);
}

}  // namespace assay::io
