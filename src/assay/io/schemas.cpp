#include "assay/io/schemas.h"

#include <onnx/defs/schema.h>

#include <algorithm>

#include "assay/base/error.h"
#include "assay/io/decode.h"
#include "assay/io/encode.h"
#include "assay/io/type_proto.h"

namespace assay::io {
namespace {

int as_version(int64_t opset) { return static_cast<int>(std::clamp<int64_t>(opset, 0, INT32_MAX)); }

// Some bodies depend on the node's attributes and types.
std::optional<onnx::FunctionProto> body_of(const onnx::OpSchema& schema, const onnx::NodeProto& node, int opset,
                                           std::span<const Type> input_types) {
  if (schema.HasContextDependentFunction()) {
    std::vector<onnx::TypeProto> types;
    for (const Type& type : input_types) types.push_back(encode_type(type));
    onnx::FunctionProto body;
    const onnx::FunctionBodyBuildContextImpl context(node, types);
    return schema.BuildContextDependentFunction(context, body, opset) ? std::optional(body) : std::nullopt;
  }
  // An old operator's body may be written in a later opset.
  const onnx::FunctionProto* body =
      schema.GetFunction(std::max(opset, std::ranges::min(schema.function_opset_versions())));
  return body != nullptr ? std::optional(*body) : std::nullopt;
}

}  // namespace

bool is_standard_operator(const std::string& domain, const std::string& op_type, int64_t opset) {
  return onnx::OpSchemaRegistry::Schema(op_type, as_version(opset), domain) != nullptr;
}

std::optional<Function> standard_function(const Node& node, int64_t opset, std::span<const Type> input_types) {
  const std::string domain(canonical_domain(node.domain));
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type, as_version(opset), domain);
  if (schema == nullptr || (!schema->HasFunction() && !schema->HasContextDependentFunction())) return std::nullopt;

  const auto proto = parse_rest<onnx::NodeProto>(encode_node(node).flatten());
  std::optional<onnx::FunctionProto> body;
  try {
    body = body_of(*schema, proto, as_version(opset), input_types);
    if (!schema->Deprecated()) schema->Verify(proto);
  } catch (const std::exception& error) {
    unsupported("ONNX gives no body for this {}: {}", node.op_name(), error.what());
  }
  if (!body) return std::nullopt;
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.default_value.has_type()) *body->add_attribute_proto() = attribute.default_value;
  }
  ExternalFiles none("model");
  return decode_function(Bytes(body->SerializeAsString()), none);
}

}  // namespace assay::io
