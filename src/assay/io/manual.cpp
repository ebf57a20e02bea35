#include "assay/io/manual.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>

#include "assay/base/text.h"
#include "assay/io/proto.h"
#include "assay/io/schemas.h"

namespace assay::io {
namespace {

std::vector<Manual::Entry> entries_of(const std::vector<onnx::OpSchema::FormalParameter>& parameters) {
  constexpr std::array kOptions{"", ", optional", ", variadic"};
  std::vector<Manual::Entry> entries;
  entries.reserve(parameters.size());
  for (const auto& each : parameters)
    entries.push_back({each.GetName(), each.GetTypeStr() + kOptions.at(each.GetOption()), each.GetDescription()});
  return entries;
}

}  // namespace

std::optional<Manual> manual_of(const std::string& domain, const std::string& op_type, int64_t opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op_type, as_version(opset), domain);
  if (schema == nullptr || is_unknown_opset(domain, opset)) return std::nullopt;
  Manual manual{.since = schema->SinceVersion(),
                .text = schema->doc() != nullptr ? schema->doc() : "",
                .inputs = entries_of(schema->inputs()),
                .outputs = entries_of(schema->outputs())};
  for (const auto& [name, attribute] : schema->attributes()) {
    const std::string type = lowercase(onnx::AttributeProto::AttributeType_Name(attribute.type));
    manual.attributes.push_back({name, attribute.required ? type : type + ", optional", attribute.description});
  }
  std::ranges::sort(manual.attributes, {}, &Manual::Entry::name);
  for (const auto& constraint : schema->typeConstraintParams())
    manual.types.push_back(
        {constraint.type_param_str, join(constraint.allowed_type_strs, ", "), constraint.description});
  return manual;
}

}  // namespace assay::io
