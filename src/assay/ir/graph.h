#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "assay/ir/type.h"

// The graph of a model. A member named `rest` holds, as serialised protobuf, the fields of the file's message that
// have no other place here: doc strings, metadata, and whatever a later ONNX adds. Only io/ looks inside.
namespace assay {

class Graph;
class Node;

// A tensor in the model: a weight or an attribute.
struct StoredTensor {
  Tensor tensor;
  bool is_listed = false;  // the file lists its elements in a typed field, and not as raw bytes
  std::string rest;
  bool is_missing = false;  // its data file is, so zeros stand in for its elements
};

struct Use {
  Node* node;
  size_t index;  // among the node's inputs
};

// A graph's input, a weight, or the output of a node. A node in a subgraph refers directly to the outer values that
// it uses.
class Value {
 public:
  std::string name;
  Type type;            // as the file declares it
  StoredTensor weight;  // empty unless this is an initializer

  // The file's ValueInfoProto for each role that it declares the value in, and its SparseTensorProto.
  struct Declarations {
    std::string input, output, info, sparse;
  } declarations;

  [[nodiscard]] Graph& graph() const { return *graph_; }
  [[nodiscard]] const Node* producer() const { return producer_; }
  [[nodiscard]] Node* mutable_producer() { return producer_; }
  [[nodiscard]] const std::vector<Use>& uses() const { return uses_; }
  [[nodiscard]] bool is_weight() const { return static_cast<bool>(weight.tensor); }

  // The weight, or the tensor of the Constant node that makes this value; else null.
  [[nodiscard]] const Tensor* constant() const;

 private:
  friend class Graph;

  Graph* graph_ = nullptr;
  Node* producer_ = nullptr;
  std::vector<Use> uses_;
};

struct Attribute {
  using Graphs = std::vector<std::shared_ptr<Graph>>;
  // monostate: a reference, or a kind that stays in `rest`.
  using Content = std::variant<std::monostate, float, int64_t, std::string, StoredTensor, std::shared_ptr<Graph>,
                               std::vector<float>, std::vector<int64_t>, std::vector<std::string>, Graphs>;

  std::string name;
  Content content;
  std::string reference;  // in a function's body: the caller's attribute that this one stands for
  std::string rest;
  Tensor short_form;  // what a Constant's value_int, value_ints, value_float or value_floats in a file stands for
};

class Node {
 public:
  std::string name;
  std::string label;  // what reports call the node: see assign_labels()
  std::string op_type;
  std::string domain;
  std::string overload;
  std::vector<Attribute> attributes;
  std::string rest;

  // An optional input or output that is left out is null.
  [[nodiscard]] const std::vector<Value*>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Value*>& outputs() const { return outputs_; }

  // Whether this is the standard operator of that name.
  [[nodiscard]] bool is(std::string_view standard_op) const;
  // "Conv", "com.microsoft.Attention"
  [[nodiscard]] std::string op_name() const;

  [[nodiscard]] const Attribute* attribute(std::string_view attribute_name) const;
  // `fallback` unless the node has that attribute as an integer.
  [[nodiscard]] int64_t integer_or(std::string_view attribute_name, int64_t fallback) const;
  [[nodiscard]] std::vector<Graph*> subgraphs() const;
  // Null unless the node has that attribute as a graph.
  [[nodiscard]] Graph* subgraph(std::string_view attribute_name) const;

  // Each value that the node reads, once: its inputs, and the outer values that its subgraphs use.
  [[nodiscard]] std::vector<const Value*> dependencies() const;

 private:
  friend class Graph;

  std::vector<Value*> inputs_;
  std::vector<Value*> outputs_;
};

class Graph {
 public:
  std::string name;
  std::vector<Value*> inputs;
  std::vector<Value*> outputs;
  std::vector<Value*> weights;
  std::vector<Value*> described;  // those with an entry in value_info
  std::string rest;

  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  Value& add_value(std::string value_name);
  // Links the node to its values. Throws if an output has a producer already.
  Node& add_node(std::vector<Value*> node_inputs, std::vector<Value*> node_outputs);
  // These two keep the values' uses and producers right. The value may be null, and an index may be the next one.
  static void set_input(Node& node, size_t index, Value* value);
  static void set_output(Node& node, size_t index, Value* value);
  // Cuts the node, and those in its subgraphs, off from their values.
  static void unlink(Node& node);

  // `order` must hold each node once, but for those that are unlinked.
  void reorder(std::vector<Node*> order) { nodes_ = std::move(order); }

  [[nodiscard]] const std::vector<Node*>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<std::unique_ptr<Value>>& values() const { return values_; }

  // The inputs that a caller must give: those with no weight as their default.
  [[nodiscard]] std::vector<const Value*> required_inputs() const;

 private:
  std::vector<std::unique_ptr<Value>> values_;
  std::vector<std::unique_ptr<Node>> owned_nodes_;
  std::vector<Node*> nodes_;
};

// Visits `graph` and each graph nested in it.
void for_each_graph(Graph& graph, const std::function<void(Graph&)>& visit);

// The nodes of all those.
std::vector<Node*> all_nodes(Graph& graph);

struct Opset {
  std::string domain;
  int64_t version = 0;
  std::string rest;
};

// "ai.onnx" is another name for the standard domain, "".
std::string_view canonical_domain(std::string_view domain);
// 0 if the domain is not imported.
int64_t opset_version(const std::vector<Opset>& opsets, std::string_view domain);

struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<Opset> opsets;
  std::vector<Attribute> defaults;
  std::shared_ptr<Graph> body;
  std::string rest;
};

// Copies of a model share its graphs.
struct Model {
  int64_t ir_version = 0;
  std::vector<Opset> opsets;
  std::shared_ptr<Graph> graph = std::make_shared<Graph>();
  std::vector<Function> functions;
  std::string rest;

  // The binary ONNX file that holds exactly this model, if there is one. An engine is given that file untouched.
  Path file;
  // The file that it was read from, whatever has changed since. Its tokeniser and its settings lie beside that.
  Path origin;

  [[nodiscard]] const Function* function_called_by(const Node& node) const;
};

}  // namespace assay
