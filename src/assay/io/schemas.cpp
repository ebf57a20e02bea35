#include "assay/io/schemas.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "assay/base/error.h"
#include "assay/io/decode.h"
#include "assay/io/encode.h"
#include "assay/io/type_proto.h"

namespace assay::io {
namespace {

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

std::vector<Schema::Formal> formals_of(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  std::vector<Schema::Formal> formals;
  for (const onnx::OpSchema::FormalParameter& parameter : parameters) {
    std::set<DType> types;
    for (const std::string* type_string : parameter.GetTypes()) {
      // "seq(tensor(float))"
      const size_t start = type_string->rfind('(') + 1;
      onnx::TensorProto::DataType type{};
      if (onnx::TensorProto::DataType_Parse(uppercase(type_string->substr(start, type_string->find(')') - start)),
                                            &type))
        types.insert(dtype_from_onnx(type));
    }
    formals.push_back(
        {parameter.GetName(), {std::from_range, types}, parameter.GetIsHomogeneous() ? parameter.GetTypeStr() : ""});
  }
  return formals;
}

}  // namespace

const Schema* find_schema(const std::string& op_type, int64_t opset) {
  if (is_unknown_opset("", opset)) return nullptr;
  const onnx::OpSchema* found = onnx::OpSchemaRegistry::Schema(op_type, as_version(opset), "");
  if (found == nullptr || found->Deprecated()) return nullptr;
  static std::mutex mutex;
  static std::map<const onnx::OpSchema*, Schema> known;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known.try_emplace(found);
  if (!is_new) return &entry->second;
  entry->second = {formals_of(found->inputs()), formals_of(found->outputs())};
  entry->second.is_function = found->HasFunction() || found->HasContextDependentFunction();
  for (const auto& [name, attribute] : found->attributes()) entry->second.attributes.push_back(name);
  return &entry->second;
}

// These versions are not taken from libonnx, since upgrading it does not update the reference's own operators.
int64_t newest_opset(std::string_view domain) {
  if (canonical_domain(domain).empty()) return 29;
  if (domain == "ai.onnx.ml") return 5;
  constexpr std::array kFirstOnly{"ai.onnx.preview", "ai.onnx.preview.training", "ai.onnx.training", "com.microsoft"};
  return std::ranges::contains(kFirstOnly, domain) ? 1 : 0;
}

bool is_unknown_opset(std::string_view domain, int64_t opset) {
  const int64_t newest = newest_opset(domain);
  return newest > 0 && opset > newest;
}

void require_known_opset(std::string_view domain, int64_t opset) {
  if (!is_unknown_opset(domain, opset)) return;
  throw Error(Cause::kUnsupported,
              text("opset {} of {} may have changed any operator, and assay knows up to opset {}", opset,
                   domain.empty() ? "ai.onnx" : domain, newest_opset(domain)),
              text("export the model with opset {}, or use a newer assay", newest_opset(domain)));
}

std::vector<Opset> unknown_opsets(const Model& model) {
  std::set<std::pair<std::string_view, int64_t>> imported;
  const auto add = [&](const std::vector<Opset>& opsets) {
    for (const Opset& opset : opsets)
      imported.emplace(canonical_domain(opset.domain), opset_version(opsets, opset.domain));
  };
  add(model.opsets);
  for (const Function& function : model.functions) add(function.opsets);
  std::vector<Opset> unknown;
  for (const auto& [domain, version] : imported) {
    if (is_unknown_opset(domain, version)) unknown.push_back({std::string(domain), version});
  }
  return unknown;
}

std::vector<std::string> standard_operators() {
  std::set<std::string> names;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas()) {
    if (schema.domain().empty() && !schema.Deprecated()) names.insert(schema.Name());
  }
  return {std::from_range, names};
}

int64_t newest_ir_version() { return onnx::IR_VERSION; }

int64_t lowest_ir_version(const Model& model) {
  if (!unknown_opsets(model).empty()) return model.ir_version;
  // The first opset of each IR version from 5 on. From 4 on, weights need not be inputs.
  constexpr std::array kFirstOpsets{10, 11, 12, 15, 19, 21, 23, 24, 25, 28};
  const int64_t opset = opset_version(model.opsets, "");
  int64_t version = 4 + std::ranges::count_if(kFirstOpsets, [&](int first) { return first <= opset; });
  // Opsets 3, 4 and 5 of ai.onnx.ml came with IR versions 8, 9 and 10.
  if (const int64_t ml = opset_version(model.opsets, "ai.onnx.ml"); ml >= 3)
    version = std::max(version, 5 + std::min<int64_t>(ml, 5));
  for (const Function& function : model.functions) {
    version = std::max<int64_t>(version, function.defaults.empty() ? 8 : 9);
    if (!function.overload.empty()) version = std::max<int64_t>(version, 10);
  }
  return version;
}

int64_t first_opset_with(const std::string& op_type) {
  for (int64_t opset = 1; opset <= newest_opset(); ++opset) {
    if (find_schema(op_type, opset) != nullptr) return opset;
  }
  return 0;
}

bool is_standard_operator(const std::string& domain, const std::string& op_type, int64_t opset) {
  return onnx::OpSchemaRegistry::Schema(op_type, as_version(opset), domain) != nullptr;
}

std::vector<Attribute> default_attributes(const std::string& op_type, int64_t opset) {
  const onnx::OpSchema* schema =
      is_unknown_opset("", opset) ? nullptr : onnx::OpSchemaRegistry::Schema(op_type, as_version(opset), "");
  if (schema == nullptr) return {};
  onnx::FunctionProto holder;
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.default_value.has_type()) *holder.add_attribute_proto() = attribute.default_value;
  }
  ExternalFiles none("model");
  return decode_function(Bytes(holder.SerializeAsString()), none).defaults;
}

std::optional<Function> standard_function(const Node& node, int64_t opset, std::span<const Type> input_types) {
  const std::string domain(canonical_domain(node.domain));
  if (is_unknown_opset(domain, opset)) return std::nullopt;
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
