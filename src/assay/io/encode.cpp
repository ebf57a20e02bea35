#include "assay/io/encode.h"

#include <bit>

#include "assay/io/tensor_proto.h"
#include "assay/io/type_proto.h"

namespace assay::io {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;
using Fields = std::multimap<int, Rope>;

template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};

template <class Proto>
void put_opsets(Proto& proto, const std::vector<Opset>& opsets) {
  for (const Opset& opset : opsets) {
    auto& import = *proto.add_opset_import() = parse_rest<onnx::OperatorSetIdProto>(opset.rest);
    ASSAY_PUT(import, domain, opset.domain);
    import.set_version(opset.version);
  }
}

template <class Names>
void put_names(Names& names, const std::vector<Value*>& values) {
  for (const Value* value : values) names.Add(value != nullptr ? std::string(value->name) : std::string());
}

bool has_declared_type(const Value& value) {
  const auto& [input, output, info, sparse] = value.declarations;
  for (const std::string* declaration : {&input, &output, &info}) {
    if (!declaration->empty()) return decode_type(parse_rest<onnx::ValueInfoProto>(*declaration).type()) == value.type;
  }
  return false;
}

template <class Infos>
void put_declarations(Infos& infos, const std::vector<Value*>& values, std::string Value::Declarations::* role) {
  for (const Value* value : values) {
    const std::string& declaration = value->declarations.*role;
    auto& info = *infos.Add() = parse_rest<onnx::ValueInfoProto>(declaration);
    info.set_name(value->name);
    const Type& type = value->type;
    if ((type.is_tensor() || type.is_sequence()) && (declaration.empty() || !has_declared_type(*value))) {
      *info.mutable_type() = encode_type(type);
    }
  }
}

class Encoder {
 public:
  Encoder(const Graph* main, const Encoding& encoding) : main_(main), encoding_(encoding) {}

  [[nodiscard]] Rope encode(const Graph& graph) const {
    auto proto = parse_rest<GraphProto>(graph.rest);
    ASSAY_PUT(proto, name, graph.name);
    put_declarations(*proto.mutable_input(), graph.inputs, &Value::Declarations::input);
    put_declarations(*proto.mutable_output(), graph.outputs, &Value::Declarations::output);
    put_declarations(*proto.mutable_value_info(), graph.described, &Value::Declarations::info);
    Fields fields;
    for (const Node* node : graph.nodes()) fields.emplace(GraphProto::kNodeFieldNumber, encode(*node));
    for (const Value* value : graph.weights) {
      if (value->declarations.sparse.empty()) {
        fields.emplace(GraphProto::kInitializerFieldNumber, encode(value->name, value->weight, &graph == main_));
      } else {
        fields.emplace(GraphProto::kSparseInitializerFieldNumber, Bytes(value->declarations.sparse));
      }
    }
    return insert_fields(proto.SerializeAsString(), fields);
  }

  [[nodiscard]] Rope encode(const Function& function) const {
    auto proto = parse_rest<FunctionProto>(function.rest);
    ASSAY_PUT(proto, name, function.name);
    ASSAY_PUT(proto, domain, function.domain);
    ASSAY_PUT(proto, overload, function.overload);
    put_opsets(proto, function.opsets);
    put_names(*proto.mutable_input(), function.body->inputs);
    put_names(*proto.mutable_output(), function.body->outputs);
    put_declarations(*proto.mutable_value_info(), function.body->described, &Value::Declarations::info);
    Fields fields;
    for (const Node* node : function.body->nodes()) fields.emplace(FunctionProto::kNodeFieldNumber, encode(*node));
    for (const Attribute& each : function.defaults) {
      fields.emplace(FunctionProto::kAttributeProtoFieldNumber, encode(each));
    }
    return insert_fields(proto.SerializeAsString(), fields);
  }

  [[nodiscard]] Rope encode(const std::string& name, StoredTensor stored, bool is_main_graph_weight) const {
    stored.is_listed |= encoding_.lists_elements;
    const bool can_move = encoding_.place && stored.tensor.dtype() != DType::kString;
    return encode_tensor(name, stored, can_move ? encoding_.place(stored, is_main_graph_weight) : std::nullopt);
  }

  [[nodiscard]] Rope encode(const Node& node) const {
    auto proto = parse_rest<NodeProto>(node.rest);
    put_names(*proto.mutable_input(), node.inputs());
    put_names(*proto.mutable_output(), node.outputs());
    ASSAY_PUT(proto, name, node.name);
    ASSAY_PUT(proto, op_type, node.op_type);
    ASSAY_PUT(proto, domain, node.domain);
    ASSAY_PUT(proto, overload, node.overload);
    Fields fields;
    for (const Attribute& each : node.attributes) fields.emplace(NodeProto::kAttributeFieldNumber, encode(each));
    return insert_fields(proto.SerializeAsString(), fields);
  }

  [[nodiscard]] Rope encode(const Attribute& attribute) const {
    auto proto = parse_rest<AttributeProto>(attribute.rest);
    ASSAY_PUT(proto, name, attribute.name);
    ASSAY_PUT(proto, ref_attr_name, attribute.reference);
    Fields fields;
    const auto put = Overloaded{
        [&](std::monostate) { return proto.type(); },
        [&](float value) {
          // Writers that follow proto3 leave a zero out.
          if (std::bit_cast<uint32_t>(value) != 0 || proto.has_f() || !proto.has_type()) proto.set_f(value);
          return AttributeProto::FLOAT;
        },
        [&](int64_t value) {
          if (value != 0 || proto.has_i() || !proto.has_type()) proto.set_i(value);
          return AttributeProto::INT;
        },
        [&](const std::string& value) {
          if (!value.empty() || !proto.has_type()) proto.set_s(value);
          return AttributeProto::STRING;
        },
        [&](const StoredTensor& stored) {
          if (proto.has_sparse_tensor()) return AttributeProto::SPARSE_TENSOR;
          fields.emplace(AttributeProto::kTFieldNumber, encode("", stored, false));
          return AttributeProto::TENSOR;
        },
        [&](const std::shared_ptr<Graph>& graph) {
          fields.emplace(AttributeProto::kGFieldNumber, encode(*graph));
          return AttributeProto::GRAPH;
        },
        [&](const std::vector<float>& values) {
          proto.mutable_floats()->Assign(values.begin(), values.end());
          return AttributeProto::FLOATS;
        },
        [&](const std::vector<int64_t>& values) {
          proto.mutable_ints()->Assign(values.begin(), values.end());
          return AttributeProto::INTS;
        },
        [&](const std::vector<std::string>& values) {
          proto.mutable_strings()->Assign(values.begin(), values.end());
          return AttributeProto::STRINGS;
        },
        [&](const Attribute::Graphs& graphs) {
          for (const auto& graph : graphs) fields.emplace(AttributeProto::kGraphsFieldNumber, encode(*graph));
          return AttributeProto::GRAPHS;
        },
    };
    if (const auto type = std::visit(put, attribute.content); type != AttributeProto::UNDEFINED) proto.set_type(type);
    return insert_fields(proto.SerializeAsString(), fields);
  }

 private:
  const Graph* main_;
  const Encoding& encoding_;
};

}  // namespace

Rope encode_node(const Node& node) { return Encoder(nullptr, {}).encode(node); }

std::string operation_of(const Node& node) {
  std::string key = text("{} {} ", node.op_name(), node.outputs().size());
  if (node.attributes.empty()) return key;
  Node bare;
  bare.attributes = node.attributes;
  std::ranges::sort(bare.attributes, {}, &Attribute::name);
  return key + encode_node(bare).flatten();
}

Rope encode_model(const Model& model, const Encoding& encoding) {
  const Encoder encoder(model.graph.get(), encoding);
  auto proto = parse_rest<ModelProto>(model.rest);
  if (model.ir_version != 0) proto.set_ir_version(model.ir_version);
  put_opsets(proto, model.opsets);
  Fields fields{{ModelProto::kGraphFieldNumber, encoder.encode(*model.graph)}};
  for (const Function& function : model.functions) {
    fields.emplace(ModelProto::kFunctionsFieldNumber, encoder.encode(function));
  }
  return insert_fields(proto.SerializeAsString(), fields);
}

}  // namespace assay::io
