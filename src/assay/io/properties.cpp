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

bool has_training_info(const Model& model) { return parse_rest<onnx::ModelProto>(model.rest).training_info_size() > 0; }

}  // namespace assay::io
