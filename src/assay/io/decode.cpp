#include "assay/io/decode.h"

#include <unordered_map>

#include "assay/base/error.h"
#include "assay/io/tensor_proto.h"
#include "assay/io/type_proto.h"
#include "assay/ir/labels.h"
#include "assay/tensor/elements.h"

namespace assay::io {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;

constexpr int kDeepestNesting = 64;

template <class Proto>
std::vector<Opset> take_opsets(Proto& proto) {
  std::vector<Opset> opsets;
  for (auto& import : *proto.mutable_opset_import()) {
    opsets.push_back({.domain = ASSAY_TAKE(import, domain), .version = import.version()});
    opsets.back().rest = import.SerializeAsString();
  }
  proto.clear_opset_import();
  return opsets;
}

template <class T, class Entries>
std::vector<T> take_list(Entries& entries) {
  std::vector<T> list(entries.begin(), entries.end());
  entries.Clear();
  return list;
}

Tensor short_form_of(const Attribute& attribute) {
  const auto list = [](DType dtype, const auto& values) { return tensor_of(dtype, {std::ssize(values)}, values); };
  const Attribute::Content& content = attribute.content;
  if (const auto* one = std::get_if<int64_t>(&content); one != nullptr && attribute.name == "value_int")
    return tensor_of(DType::kInt64, {}, Dims{*one});
  if (const auto* one = std::get_if<float>(&content); one != nullptr && attribute.name == "value_float")
    return scalar_of(DType::kFloat32, *one);
  if (const auto* many = std::get_if<Dims>(&content); many != nullptr && attribute.name == "value_ints")
    return list(DType::kInt64, *many);
  const auto* many = attribute.name == "value_floats" ? std::get_if<std::vector<float>>(&content) : nullptr;
  return many != nullptr ? list(DType::kFloat32, std::vector<double>(std::from_range, *many)) : Tensor();
}

// Files of IR version 1 leave the type out.
AttributeProto::AttributeType type_of(const AttributeProto& proto) {
  if (proto.has_type()) return proto.type();
  if (proto.has_f()) return AttributeProto::FLOAT;
  if (proto.has_i()) return AttributeProto::INT;
  if (proto.has_s()) return AttributeProto::STRING;
  if (proto.floats_size() > 0) return AttributeProto::FLOATS;
  if (proto.ints_size() > 0) return AttributeProto::INTS;
  return proto.strings_size() > 0 ? AttributeProto::STRINGS : AttributeProto::UNDEFINED;
}

// Reads one graph or function body, whose names hide those of the scopes around it.
class Scope {
 public:
  Scope(ExternalFiles& files, Scope* outer)
      : files_(files), outer_(outer), depth_(outer != nullptr ? outer->depth_ + 1 : 0) {
    if (depth_ > kDeepestNesting) unsupported("its subgraphs nest more than {} deep", kDeepestNesting);
  }

  std::shared_ptr<Graph> read_graph(const Bytes& message) {
    const SplitMessage parts(message, {GraphProto::kNodeFieldNumber, GraphProto::kInitializerFieldNumber});
    auto proto = parts.rest<GraphProto>();
    for (const auto& info : proto.input()) {
      graph_->inputs.push_back(declare(define(info.name()), info, &Value::Declarations::input));
    }
    for (const Bytes& tensor : parts.field(GraphProto::kInitializerFieldNumber)) {
      add_weight(decode_tensor(tensor, files_));
    }
    for (const auto& sparse : proto.sparse_initializer()) {
      const Bytes bytes(sparse.SerializeAsString());
      add_weight(decode_sparse_tensor(bytes, files_)).declarations.sparse = bytes.view();
    }
    read_nodes(parts.field(GraphProto::kNodeFieldNumber));
    for (const auto& info : proto.output()) {
      graph_->outputs.push_back(declare(find(info.name()), info, &Value::Declarations::output));
    }
    take_value_info(proto);
    proto.clear_input();
    proto.clear_output();
    proto.clear_sparse_initializer();
    graph_->name = ASSAY_TAKE(proto, name);
    graph_->rest = proto.SerializeAsString();
    return graph_;
  }

  Function read_function(const Bytes& message) {
    const SplitMessage parts(message, {FunctionProto::kNodeFieldNumber, FunctionProto::kAttributeProtoFieldNumber});
    auto proto = parts.rest<FunctionProto>();
    for (const auto& name : take_list<std::string>(*proto.mutable_input())) graph_->inputs.push_back(&define(name));
    read_nodes(parts.field(FunctionProto::kNodeFieldNumber));
    for (const auto& name : take_list<std::string>(*proto.mutable_output())) graph_->outputs.push_back(&find(name));
    take_value_info(proto);
    Function function{.name = ASSAY_TAKE(proto, name),
                      .domain = ASSAY_TAKE(proto, domain),
                      .overload = ASSAY_TAKE(proto, overload),
                      .opsets = take_opsets(proto),
                      .body = graph_};
    for (const Bytes& attribute : parts.field(FunctionProto::kAttributeProtoFieldNumber)) {
      function.defaults.push_back(read_attribute(attribute));
    }
    function.rest = proto.SerializeAsString();
    return function;
  }

 private:
  Value& define(const std::string& name) {
    Value*& value = names_[name];
    if (value == nullptr) value = &graph_->add_value(name);
    return *value;
  }

  Value& find(const std::string& name) {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      if (const auto found = scope->names_.find(name); found != scope->names_.end()) return *found->second;
    }
    return define(name);
  }

  // The first declaration gives the value its type.
  static Value* declare(Value& value, const onnx::ValueInfoProto& info, std::string Value::Declarations::* role) {
    const Value::Declarations& known = value.declarations;
    if (known.input.empty() && known.output.empty() && known.info.empty()) value.type = decode_type(info.type());
    if ((known.*role).empty()) value.declarations.*role = info.SerializeAsString();
    return &value;
  }

  template <class Proto>
  void take_value_info(Proto& proto) {
    for (const auto& info : proto.value_info()) {
      // An entry may describe an outer value, or one that is gone. It then gets a value that nothing uses.
      Value& value = names_.contains(info.name()) ? define(info.name()) : graph_->add_value(info.name());
      graph_->described.push_back(declare(value, info, &Value::Declarations::info));
    }
    proto.clear_value_info();
  }

  Value& add_weight(DecodedTensor decoded) {
    Value& value = define(decoded.name);
    if (value.is_weight()) invalid_model("the weight \"{}\" is defined twice", value.name);
    value.weight = std::move(decoded.stored);
    return *graph_->weights.emplace_back(&value);
  }

  void read_nodes(const std::vector<Bytes>& messages) {
    // Every output is defined before any input is looked up, since the nodes may be out of order.
    std::vector<std::pair<NodeProto, std::vector<Bytes>>> nodes;
    for (const Bytes& message : messages) {
      const SplitMessage parts(message, {NodeProto::kAttributeFieldNumber});
      nodes.emplace_back(parts.rest<NodeProto>(), parts.field(NodeProto::kAttributeFieldNumber));
      for (const std::string& name : nodes.back().first.output()) {
        if (!name.empty()) define(name);
      }
    }
    const auto take_values = [&](auto& names) {
      std::vector<Value*> values;
      for (const std::string& name : names) values.push_back(name.empty() ? nullptr : &find(name));
      names.Clear();
      return values;
    };
    for (auto& [proto, attributes] : nodes) {
      Node& node = graph_->add_node(take_values(*proto.mutable_input()), take_values(*proto.mutable_output()));
      node.name = ASSAY_TAKE(proto, name);
      node.op_type = ASSAY_TAKE(proto, op_type);
      node.domain = ASSAY_TAKE(proto, domain);
      node.overload = ASSAY_TAKE(proto, overload);
      node.rest = proto.SerializeAsString();
      for (const Bytes& attribute : attributes) node.attributes.push_back(read_attribute(attribute));
    }
  }

  Attribute read_attribute(const Bytes& message) {
    const SplitMessage parts(
        message, {AttributeProto::kTFieldNumber, AttributeProto::kGFieldNumber, AttributeProto::kGraphsFieldNumber});
    auto proto = parts.rest<AttributeProto>();
    Attribute attribute{.name = ASSAY_TAKE(proto, name), .reference = ASSAY_TAKE(proto, ref_attr_name)};
    if (attribute.reference.empty()) attribute.content = take_content(proto, parts);
    attribute.short_form = short_form_of(attribute);
    attribute.rest = proto.SerializeAsString();
    return attribute;
  }

  Attribute::Content take_content(AttributeProto& proto, const SplitMessage& parts) {
    if (const auto& tensor = parts.field(AttributeProto::kTFieldNumber); !tensor.empty()) {
      auto [name, stored] = decode_tensor(tensor.back(), files_);
      auto rest = parse_rest<onnx::TensorProto>(stored.rest);  // Nothing refers to this tensor by its name.
      ASSAY_PUT(rest, name, name);
      stored.rest = rest.SerializeAsString();
      return stored;
    }
    if (const auto& graph = parts.field(AttributeProto::kGFieldNumber); !graph.empty()) {
      return Scope(files_, this).read_graph(graph.back());
    }
    if (const auto& messages = parts.field(AttributeProto::kGraphsFieldNumber); !messages.empty()) {
      Attribute::Graphs graphs;
      for (const Bytes& graph : messages) graphs.push_back(Scope(files_, this).read_graph(graph));
      return graphs;
    }
    switch (type_of(proto)) {
      case AttributeProto::FLOAT: return proto.f();
      case AttributeProto::INT: return proto.i();
      case AttributeProto::STRING: return ASSAY_TAKE(proto, s);
      case AttributeProto::FLOATS: return take_list<float>(*proto.mutable_floats());
      case AttributeProto::INTS: return take_list<int64_t>(*proto.mutable_ints());
      case AttributeProto::STRINGS: return take_list<std::string>(*proto.mutable_strings());
      case AttributeProto::SPARSE_TENSOR:
        return decode_sparse_tensor(Bytes(proto.mutable_sparse_tensor()->SerializeAsString()), files_).stored;
      default: return {};
    }
  }

  ExternalFiles& files_;
  Scope* outer_;
  int depth_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  std::unordered_map<std::string, Value*> names_;
};

}  // namespace

Function decode_function(const Bytes& message, ExternalFiles& files) {
  return Scope(files, nullptr).read_function(message);
}

Model decode_model(const Bytes& message, ExternalFiles& files) {
  const SplitMessage parts(message, {ModelProto::kGraphFieldNumber, ModelProto::kFunctionsFieldNumber});
  auto proto = parts.rest<ModelProto>();
  const std::vector<Bytes>& graphs = parts.field(ModelProto::kGraphFieldNumber);
  if (graphs.empty()) bad_input("it holds no graph, and may be cut off");
  // Writers put the opsets after the graph. They are required from IR version 3 on.
  if (proto.opset_import_size() == 0 && proto.ir_version() >= 3) bad_input("it names no opset, and may be cut off");

  // Protobuf merges a message that is given twice, as if the two were joined.
  Rope joined;
  for (const Bytes& graph : graphs) joined.append(graph);
  Model model{.ir_version = proto.ir_version(),
              .opsets = take_opsets(proto),
              .graph = Scope(files, nullptr).read_graph(graphs.size() == 1 ? graphs[0] : Bytes(joined.flatten()))};
  for (const Bytes& function : parts.field(ModelProto::kFunctionsFieldNumber)) {
    model.functions.push_back(decode_function(function, files));
  }
  model.rest = proto.SerializeAsString();
  assign_labels(model);
  return model;
}

}  // namespace assay::io
