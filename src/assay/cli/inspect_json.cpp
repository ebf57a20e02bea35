#include <nlohmann/json.hpp>

#include "assay/cli/inspect.h"

namespace assay::cli {
namespace {

// A size is a number, an expression, or null.
Json size_json(const Dim& dim) {
  if (dim.is_number()) return dim.value();
  return dim.is_unknown() ? Json() : Json(dim.to_text());
}

Json typed_json(const std::string& name, const Type& type) {
  Json json = to_json(name, type);
  if (!type.is_tensor() || !type.shape) return json;
  json["shape"] = Json::array();
  for (const Dim& dim : *type.shape) json["shape"].push_back(size_json(dim));
  return json;
}

Json list_json(const std::vector<inspect::Typed>& values) {
  Json list = Json::array();
  for (const auto& [name, type] : values) list.push_back(typed_json(name, type));
  return list;
}

Json object_json(const io::Properties& properties) {
  Json object = Json::object();
  for (const auto& [key, value] : properties) object[key] = value;
  return object;
}

Json node_json(const inspect::NodeView& node) {
  const Source source = node.source.value_or(Source{});
  return {{"name", node.name},
          {"op", node.op},
          {"inputs", list_json(node.inputs)},
          {"outputs", list_json(node.outputs)},
          {"attributes", object_json(node.attributes)},
          {"metadata", object_json(node.metadata)},
          {"module", source.module},
          {"file", source.file},
          {"line", source.line},
          {"flops", size_json(node.flops)}};
}

Json tensor_json(const inspect::TensorView& tensor) {
  Json json = typed_json(tensor.name, tensor.type);
  json.update({{"role", tensor.role},
               {"producer", tensor.producer},
               {"readers", tensor.readers},
               {"sample", tensor.sample},
               {"first_values", tensor.first_values},
               {"histogram", tensor.histogram}});
  if (const std::optional<Statistics>& s = tensor.statistics) {
    json.update({{"min", s->min},
                 {"max", s->max},
                 {"mean", s->mean},
                 {"std", s->deviation},
                 {"zeros", s->zeros},
                 {"nans", s->nans},
                 {"infinities", s->infinities}});
  }
  return json;
}

Json peak_json(const inspect::Peak& peak) {
  Json alive = Json::array();
  for (const auto& [name, type, bytes] : peak.alive) {
    alive.push_back(typed_json(name, type));
    alive.back()["bytes"] = bytes;
  }
  return {{"bytes", peak.bytes}, {"node", peak.node}, {"alive", alive}, {"unsized", peak.unsized}};
}

}  // namespace

Json to_json(const inspect::Report& report) {
  Json json{{"model", report.model.string()},
            {"ir_version", report.ir_version},
            {"opsets", report.opsets},
            {"producer", report.producer},
            {"metadata", object_json(report.metadata)},
            {"inputs", list_json(report.inputs)},
            {"outputs", list_json(report.outputs)},
            {"nodes", report.nodes},
            {"functions", report.functions},
            {"operators", Json::array()},
            {"parameters", 0},
            {"parameters_by_type", Json::object()},
            {"weight_bytes", report.weight_bytes},
            {"tensors", report.tensors},
            {"unknown_shapes", report.unknown_shapes},
            {"sized_inputs", list_json(report.sized_inputs)},
            {"flops", report.flops},
            {"symbolic_flops", size_json(report.symbolic_flops)},
            {"uncounted", report.uncounted},
            {"peak", peak_json(report.peak)},
            {"ir", report.listing},
            {"shown_nodes", Json::array()},
            {"shown_tensors", Json::array()},
            {"written", report.written.string()},
            {"findings", to_json(report.findings)}};
  for (const auto& [op, nodes, parameters, flops] : report.operators)
    json["operators"].push_back({{"op", op}, {"nodes", nodes}, {"parameters", parameters}, {"flops", flops}});
  for (const auto& [dtype, count] : report.parameters) {
    json["parameters_by_type"][std::string(assay::name_of(dtype))] = count;
    json["parameters"] = json["parameters"].get<int64_t>() + count;
  }
  for (const inspect::NodeView& node : report.shown_nodes) json["shown_nodes"].push_back(node_json(node));
  for (const inspect::TensorView& tensor : report.shown_tensors) json["shown_tensors"].push_back(tensor_json(tensor));
  return json;
}

}  // namespace assay::cli
