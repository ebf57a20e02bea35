#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <functional>

#include "assay/base/error.h"
#include "assay/io/encode.h"
#include "assay/io/model_text.h"

// libonnx has a printer too, but its parser cannot read all that it prints, such as a subgraph with a space in its
// name.
namespace assay::io {
namespace {

using onnx::AttributeProto;

template <class Items, class Print>
std::string list(const Items& items, const Print& print) {
  std::vector<std::string> parts;
  for (const auto& item : items) parts.push_back(print(item));
  return join(parts, ", ");
}

std::string quote(const std::string& string) {
  std::string quoted = "\"";
  for (const char c : string) {
    if (c == '\0') unsupported("ONNX's text format cannot hold a string with a zero byte");
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

bool is_plain(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

bool is_bare(const std::string& name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 && std::ranges::all_of(name, is_plain);
}

std::string identifier(const std::string& name) { return is_bare(name) ? name : quote(name); }

bool reads_as_type(const std::string& name) {
  constexpr std::array kOthers{"map", "opaque", "optional", "seq", "sparse_tensor", "undefined"};
  return onnx::PrimitiveTypeNameMap::Lookup(name) != 0 || std::ranges::contains(kOthers, name);
}

// Prints a name where the grammar allows a type first, so a name that looks like a type is quoted.
std::string untyped(const std::string& name) { return reads_as_type(name) ? quote(name) : identifier(name); }

// Within an attribute, the parser takes no name in quotes, and tells a graph from a type or a number by its first word.
// Nothing refers to a tensor or a graph there by its name, so that may be respelt.
std::string name_in_attribute(const std::string& given) {
  std::string name = given;
  std::ranges::replace_if(name, std::not_fn(is_plain), '_');
  return is_bare(name) ? name : "_" + name;
}

std::string subgraph_name(const std::string& given) {
  const std::string name = name_in_attribute(given);
  const std::string word = lowercase(name.substr(0, name.find('_')));
  return reads_as_type(name) || word == "inf" || word == "infinity" || word == "nan" ? "_" + name : name;
}

const auto kNumber = []<class T>(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    // The parser refuses a subnormal number unless it is written exactly.
    const std::string digits = std::fpclassify(value) == FP_SUBNORMAL ? text("{:.800g}", value) : text("{}", value);
    if (std::isnan(value)) return std::string("nan");
    return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
  } else {
    return std::to_string(value);
  }
};

std::string print_tensor(const onnx::TensorProto& tensor, std::string (*spell)(const std::string&)) {
  const DType dtype = dtype_from_onnx(tensor.data_type());
  onnx::TypeProto type;
  type.mutable_tensor_type()->set_elem_type(tensor.data_type());
  auto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const int64_t dim : tensor.dims()) shape.add_dim()->set_dim_value(dim);
  if (!is_numeric(dtype) && dtype != DType::kString) unsupported("ONNX's text format cannot hold {} values", dtype);

  // All but one of these are empty.
  const std::string values = list(tensor.float_data(), kNumber) + list(tensor.double_data(), kNumber) +
                             list(tensor.int32_data(), kNumber) + list(tensor.int64_data(), kNumber) +
                             list(tensor.uint64_data(), kNumber) + list(tensor.string_data(), quote);
  const std::string name = tensor.name().empty() ? "" : spell(tensor.name()) + " = ";
  return text("{} {}{{{}}}", onnx::ProtoToString(type), name, values);
}

std::string print_value(const onnx::ValueInfoProto& value) {
  return value.has_type() ? onnx::ProtoToString(value.type()) + " " + identifier(value.name()) : untyped(value.name());
}

// Prints everything after the graph's name.
std::string print_graph(const onnx::GraphProto& graph, const std::string& indent);

std::string print_attribute(const AttributeProto& a, const std::string& indent) {
  const auto graph = [&](const onnx::GraphProto& inner) {
    return subgraph_name(inner.name()) + print_graph(inner, indent);
  };
  const auto tensor = [](const onnx::TensorProto& inner) { return print_tensor(inner, name_in_attribute); };
  const auto value = [&]() -> std::string {
    if (!a.ref_attr_name().empty()) return "@" + a.ref_attr_name();
    switch (a.type()) {
      case AttributeProto::FLOAT: return kNumber(a.f());
      case AttributeProto::INT: return kNumber(a.i());
      case AttributeProto::STRING: return quote(a.s());
      case AttributeProto::TENSOR: return tensor(a.t());
      case AttributeProto::GRAPH: return graph(a.g());
      case AttributeProto::TYPE_PROTO: return onnx::ProtoToString(a.tp());
      case AttributeProto::FLOATS: return "[" + list(a.floats(), kNumber) + "]";
      case AttributeProto::INTS: return "[" + list(a.ints(), kNumber) + "]";
      case AttributeProto::STRINGS: return "[" + list(a.strings(), quote) + "]";
      case AttributeProto::TENSORS: return "[" + list(a.tensors(), tensor) + "]";
      case AttributeProto::GRAPHS: return "[" + list(a.graphs(), graph) + "]";
      default: unsupported("ONNX's text format cannot hold the attribute {}", a.name());
    }
  };
  return text("{}: {} = {}", a.name(), lowercase(AttributeProto::AttributeType_Name(a.type())), value());
}

std::string in_angles(const std::vector<std::string>& parts, const std::string& separator) {
  return parts.empty() ? "" : "<" + join(parts, separator) + ">";
}

template <class Nodes>
std::string print_body(const Nodes& nodes, const std::string& indent) {
  std::string body = "{\n";
  for (const onnx::NodeProto& node : nodes) {
    std::vector<std::string> attributes;
    for (const AttributeProto& each : node.attribute()) attributes.push_back(print_attribute(each, indent + "  "));
    body += text("{}  {}{} = {}{}{}{}({})\n", indent, node.name().empty() ? "" : "[" + identifier(node.name()) + "] ",
                 list(node.output(), identifier), node.domain().empty() ? "" : node.domain() + ".", node.op_type(),
                 node.overload().empty() ? "" : ":" + node.overload(), in_angles(attributes, ", "),
                 list(node.input(), identifier));
  }
  return body + indent + "}";
}

std::string print_graph(const onnx::GraphProto& graph, const std::string& indent) {
  if (graph.sparse_initializer_size() > 0) unsupported("ONNX's text format cannot hold sparse weights");
  std::vector<std::string> values;
  for (const auto& weight : graph.initializer()) values.push_back(print_tensor(weight, identifier));
  for (const auto& value : graph.value_info()) values.push_back(print_value(value));
  const std::string declared = values.empty() ? " " : text("\n{0}{1}\n{0}", indent, in_angles(values, ",\n " + indent));
  return text(" ({}) => ({}){}{}", list(graph.input(), print_value), list(graph.output(), print_value), declared,
              print_body(graph.node(), indent));
}

template <class Proto>
std::string print_header(const Proto& proto, std::vector<std::string> entries,
                         std::vector<std::pair<std::string_view, std::string>> strings) {
  const auto opset = [](const auto& import) { return text("{} : {}", quote(import.domain()), import.version()); };
  entries.push_back(text("opset_import: [{}]", list(proto.opset_import(), opset)));
  strings.insert(strings.end(), {{"domain", proto.domain()}, {"doc_string", proto.doc_string()}});
  for (const auto& [key, value] : strings) {
    if (!value.empty()) entries.push_back(text("{}: {}", key, quote(value)));
  }
  return in_angles(entries, ", ") + "\n";
}

std::string print_function(const onnx::FunctionProto& function) {
  std::vector<std::string> attributes(function.attribute().begin(), function.attribute().end());
  for (const AttributeProto& each : function.attribute_proto()) attributes.push_back(print_attribute(each, ""));
  std::vector<std::string> values;
  for (const auto& value : function.value_info()) values.push_back(print_value(value));
  return text("\n{}{} {}({}) => ({}) {}{}\n", print_header(function, {}, {{"overload", function.overload()}}),
              identifier(function.name()), in_angles(attributes, ", "), list(function.input(), untyped),
              list(function.output(), untyped), in_angles(values, ", "), print_body(function.node(), ""));
}

}  // namespace

std::string print_model(const Model& model) {
  const Rope message = encode_model(model, {.lists_elements = true});
  onnx::ModelProto proto;
  if (message.size() > INT32_MAX || !proto.ParseFromString(message.flatten())) {
    unsupported("the model is too large for ONNX's text format");
  }
  std::vector<std::string> entries{text("ir_version: {}", proto.ir_version())};
  if (proto.model_version() != 0) entries.push_back(text("model_version: {}", proto.model_version()));
  const auto property = [](const auto& entry) { return quote(entry.key()) + " : " + quote(entry.value()); };
  if (proto.metadata_props_size() > 0) {
    entries.push_back(text("metadata_props: [{}]", list(proto.metadata_props(), property)));
  }
  std::string printed = print_header(
      proto, entries, {{"producer_name", proto.producer_name()}, {"producer_version", proto.producer_version()}});
  printed += identifier(proto.graph().name()) + print_graph(proto.graph(), "") + "\n";
  for (const auto& function : proto.functions()) printed += print_function(function);
  return printed;
}

}  // namespace assay::io
