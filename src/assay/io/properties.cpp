#include "assay/io/properties.h"

#include "assay/base/text.h"
#include "assay/io/proto.h"

namespace assay::io {
namespace {

template <class Proto>
Properties documented(const Proto& proto, Properties properties = {}) {
  if (!proto.doc_string().empty()) properties.emplace_back("doc_string", proto.doc_string());
  for (const auto& entry : proto.metadata_props()) properties.emplace_back(entry.key(), entry.value());
  return properties;
}

}  // namespace

std::string producer_of(const Model& model) {
  const auto proto = parse_rest<onnx::ModelProto>(model.rest);
  return std::string(trim(text("{} {}", proto.producer_name(), proto.producer_version())));
}

Properties properties_of(const Model& model) {
  const auto proto = parse_rest<onnx::ModelProto>(model.rest);
  Properties properties;
  if (!proto.domain().empty()) properties.emplace_back("domain", proto.domain());
  if (proto.model_version() != 0) properties.emplace_back("model_version", std::to_string(proto.model_version()));
  return documented(proto, std::move(properties));
}

Properties properties_of(const Node& node) { return documented(parse_rest<onnx::NodeProto>(node.rest)); }

Properties properties_of(const Graph& graph) { return documented(parse_rest<onnx::GraphProto>(graph.rest)); }

Properties properties_of(const Function& function) {
  return documented(parse_rest<onnx::FunctionProto>(function.rest));
}

Properties properties_of(const Value& value) {
  Properties properties = documented(parse_rest<onnx::TensorProto>(value.weight.rest));
  for (const std::string* role : {&value.declarations.input, &value.declarations.output, &value.declarations.info}) {
    const auto proto = parse_rest<onnx::ValueInfoProto>(*role);
    if (!proto.type().denotation().empty()) properties.emplace_back("denotation", proto.type().denotation());
    properties = documented(proto, std::move(properties));
  }
  return properties;
}

void add_property(Node& node, const std::string& key, const std::string& value) {
  auto proto = parse_rest<onnx::NodeProto>(node.rest);
  onnx::StringStringEntryProto& entry = *proto.add_metadata_props();
  entry.set_key(key);
  entry.set_value(value);
  node.rest = proto.SerializeAsString();
}

std::map<std::string, Properties> quantization_annotations(const Graph& graph) {
  std::map<std::string, Properties> annotations;
  const auto proto = parse_rest<onnx::GraphProto>(graph.rest);
  for (const auto& annotation : proto.quantization_annotation()) {
    for (const auto& entry : annotation.quant_parameter_tensor_names())
      annotations[annotation.tensor_name()].emplace_back(entry.key(), entry.value());
  }
  return annotations;
}

bool has_training_info(const Model& model) { return parse_rest<onnx::ModelProto>(model.rest).training_info_size() > 0; }

}  // namespace assay::io
