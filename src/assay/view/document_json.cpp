#include "assay/view/document_json.h"

#include <nlohmann/json.hpp>

#include "assay/inspect/listing.h"
#include "assay/ir/may_be_weights.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/statistics.h"

namespace assay::view {
namespace {

constexpr int64_t kBins = 48;
constexpr int64_t kFirstValues = 1024;

// Holds each distinct thing once. Types and stack traces repeat throughout a model.
class Table {
 public:
  template <class Make>
  size_t index_of(const std::string& key, const Make& make) {
    const auto [place, is_new] = places_.try_emplace(key, items.size());
    if (is_new) items.push_back(make());
    return place->second;
  }

  Json items = Json::array();

 private:
  std::unordered_map<std::string, size_t> places_;
};

// A Json would take a list of pairs of strings for an object.
Json pairs_of(const io::Properties& properties) {
  Json pairs = Json::array();
  for (const auto& [key, value] : properties) pairs.push_back(Json::array({key, value}));
  return pairs;
}

Json to_json(const io::Manual& manual) {
  const auto list = [](const std::vector<io::Manual::Entry>& entries) {
    Json all = Json::array();
    for (const auto& [name, kind, words] : entries) all.push_back({{"name", name}, {"kind", kind}, {"text", words}});
    return all;
  };
  return {{"since", manual.since},
          {"text", manual.text},
          {"inputs", list(manual.inputs)},
          {"outputs", list(manual.outputs)},
          {"attributes", list(manual.attributes)},
          {"types", list(manual.types)}};
}

Json to_json(const Block& block) {
  Json children = Json::array();
  for (const auto& [is_block, index] : block.children) children.push_back(is_block ? -1 - index : index);
  Json json{
      {"name", block.name}, {"kind", block.kind}, {"path", block.path}, {"copy", block.copy}, {"copies", block.copies}};
  if (block.call != nullptr) {
    json["call"] = Json::array();
    for (const Attribute& attribute : block.call->attributes) {
      json["call"].push_back(
          Json::array({attribute.name, may_be_weights(attribute) ? "(see its nodes)" : inspect::text_of(attribute)}));
    }
  }
  json["children"] = std::move(children);
  return json;
}

Json to_json(const GraphEntry& graph) {
  return {{"name", graph.name}, {"inputs", graph.inputs}, {"outputs", graph.outputs},
          {"root", graph.root}, {"owner", graph.owner},   {"properties", pairs_of(graph.properties)}};
}

class Writer {
 public:
  explicit Writer(bool with_weights) : with_weights_(with_weights) {}

  Json operator()(const TensorEntry& tensor) {
    const std::string type = tensor.type.to_text();
    Json json{{"name", tensor.name}, {"type", types.index_of(type, [&] { return type_json(tensor.type); })}};
    if (!tensor.role.empty()) json["role"] = tensor.role;
    if (!tensor.elements.empty() && (with_weights_ || !tensor.may_be_weights)) json["elements"] = tensor.elements;
    if (!tensor.constant_node.empty()) json["node"] = tensor.constant_node;
    if (tensor.bytes >= 0) json["bytes"] = tensor.bytes;
    add(tensor.properties, json);
    return json;
  }

  Json operator()(const NodeEntry& node) {
    Json json{{"label", node.label}, {"op", node.op}, {"inputs", node.inputs}, {"outputs", node.outputs}};
    if (!node.captured.empty()) json["captured"] = node.captured;
    for (const AttributeEntry& attribute : node.attributes) {
      Json entry{{"name", attribute.name},
                 {"kind", attribute.kind},
                 {"text", attribute.may_be_weights && !with_weights_ ? attribute.kind : attribute.text}};
      if (!attribute.graphs.empty()) entry["graphs"] = attribute.graphs;
      if (attribute.tensor >= 0) entry["tensor"] = attribute.tensor;
      json["attributes"].push_back(std::move(entry));
    }
    if (node.manual >= 0) json["manual"] = node.manual;
    if (node.function >= 0) json["function"] = node.function;
    if (node.source)
      json["source"] = {
          {"module", node.source->module}, {"file", index_of(node.source->file)}, {"line", node.source->line}};
    if (node.flops >= 0) json["flops"] = node.flops;
    if (node.parameters > 0) json["parameters"] = node.parameters;
    if (node.is_shape_arithmetic) json["arithmetic"] = true;
    add(node.properties, json);
    return json;
  }

  Table types, strings;

 private:
  static Json type_json(const Type& type) {
    Json json{{"text", type.to_text()}};
    if (!type.is_tensor() || type.is_optional) return json;
    json["dtype"] = type.dtype == DType::kUndefined ? "" : name_of(type.dtype);
    if (!type.shape) return json;
    json["shape"] = Json::array();
    for (const Dim& dim : *type.shape) json["shape"].push_back(dim.to_text());
    return json;
  }

  size_t index_of(const std::string& string) {
    return strings.index_of(string, [&] { return Json(string); });
  }

  void add(const io::Properties& properties, Json& json) {
    for (const auto& [key, value] : properties) json["properties"].push_back({index_of(key), index_of(value)});
  }

  bool with_weights_;
};

}  // namespace

Json to_json(const Document& document, bool with_weights) {
  Writer writer(with_weights);
  const auto list = [](const auto& items, auto&& convert) {
    Json all = Json::array();
    for (const auto& item : items) all.push_back(convert(item));
    return all;
  };
  const auto plain = [](const auto& item) { return to_json(item); };
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(16);  // Growing would copy every member.
  json["name"] = document.path.filename().string();
  json["facts"] = pairs_of(document.facts);
  json["metadata"] = pairs_of(document.metadata);
  json["notes"] = list(document.notes, [](const Finding& note) { return io::to_json(note); });
  json["graphs"] = list(document.graphs, plain);
  json["blocks"] = list(document.blocks, plain);
  json["manuals"] = list(document.manuals, plain);
  json["nodes"] = list(document.nodes, writer);
  json["tensors"] = list(document.tensors, writer);
  json["types"] = std::move(writer.types.items);
  json["strings"] = std::move(writer.strings.items);
  return json;
}

Json summary_of(const Tensor& tensor) {
  Json json{{"size", tensor.size()}, {"first", Json::array()}};
  if (!is_numeric(tensor.dtype()) && tensor.dtype() != DType::kString) return json;
  for (int64_t i = 0; i < std::min(tensor.size(), kFirstValues); ++i) json["first"].push_back(element_text(tensor, i));
  if (!is_numeric(tensor.dtype())) return json;
  const Statistics s = statistics_of(tensor);
  json["statistics"] = {{"min", s.min},
                        {"max", s.max},
                        {"mean", s.mean},
                        {"std", s.deviation},
                        {"zeros", s.zeros},
                        {"nans", s.nans},
                        {"infinities", s.infinities}};
  if (s.max > s.min) json["histogram"] = histogram_of(tensor, s.min, s.max, kBins);
  return json;
}

}  // namespace assay::view
