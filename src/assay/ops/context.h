#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/base/error.h"
#include "assay/ir/graph.h"
#include "assay/ops/rounding_mode.h"

namespace assay::ops {

// What is known of a value: its type, and perhaps its elements.
struct Known {
  Type type;
  Tensor elements;
  bool is_left_out = false;
  bool is_in_doubt = false;  // see Estimate::is_in_doubt()

  // If the elements are not known but follow from shapes, element i is sizes[i] / divisor.
  std::optional<Shape> sizes;
  int64_t divisor = 1;

  static Known of(const Estimate& estimate);
};

// What follows for a subgraph from the types of its inputs.
struct GraphTypes {
  std::vector<Type> outputs;
  Dim cost;
};

// Thrown by ShapeContext when a shape rule needs what is not known before the model runs.
struct NotKnown : std::exception {};

// What a shape rule sees of a node. Every accessor checks, and throws an Error that blames the model.
class ShapeContext {
 public:
  using GraphInferrer = std::function<GraphTypes(const Graph&, const std::vector<Type>&)>;

  ShapeContext(const Node& node, int64_t opset, std::vector<Known> inputs, GraphInferrer inferrer = {});

  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] int64_t opset() const { return opset_; }

  // Attributes. Without a fallback, the attribute is required.
  [[nodiscard]] bool has(std::string_view name) const { return node_.attribute(name) != nullptr; }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  bool flag(std::string_view name, bool fallback = false) { return integer(name, fallback ? 1 : 0) != 0; }
  double number(std::string_view name, std::optional<float> fallback = std::nullopt);
  std::string string(std::string_view name, std::optional<std::string> fallback = std::nullopt);
  Dims integers(std::string_view name, std::optional<Dims> fallback = std::nullopt);
  std::vector<float> numbers(std::string_view name);
  std::vector<std::string> strings(std::string_view name);
  Tensor tensor(std::string_view name);
  const Graph& graph(std::string_view name);
  // One of `choices`, of which the first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // For an attribute that does not affect the result.
  void ignore(std::string_view name);
  // Throws if an attribute was neither read nor ignored: it may have changed the meaning.
  void require_attributes_read() const;

  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has_input(size_t i) const;
  [[nodiscard]] const Known& known(size_t i) const;
  [[nodiscard]] const Type& type(size_t i) const { return known(i).type; }
  // These two are for a tensor.
  [[nodiscard]] DType dtype(size_t i) const;
  [[nodiscard]] const Shape& shape(size_t i) const;
  [[nodiscard]] int64_t rank(size_t i) const { return std::ssize(shape(i)); }
  [[nodiscard]] const Tensor& elements(size_t i) const;
  [[nodiscard]] bool knows_elements(size_t i) const { return static_cast<bool>(known(i).elements); }

  // The elements of an integer input.
  [[nodiscard]] Dims input_integers(size_t i) const;
  // The elements of an integer input as dimensions, which may be symbolic or unknown.
  [[nodiscard]] Shape input_sizes(size_t i) const;
  // Like moved_integers(), but as dimensions, which may be symbolic or unknown.
  std::optional<Shape> moved_sizes(std::string_view name, size_t i, int64_t since);
  // The only element of an input.
  [[nodiscard]] double input_number(size_t i) const;
  [[nodiscard]] int64_t input_integer(size_t i) const;
  // Integers that were an attribute before opset `since`, and are input `i` from then on. None if left out.
  std::optional<Dims> moved_integers(std::string_view name, size_t i, int64_t since);

  // The element type that all the inputs in [first, last) share.
  [[nodiscard]] DType common_dtype(size_t first = 0, size_t last = SIZE_MAX) const;
  void require_float(size_t i) const;
  void require_rank(size_t i, int64_t least, int64_t most = INT64_MAX) const;

  [[nodiscard]] size_t output_count() const { return output_types_.size(); }
  [[nodiscard]] bool has_output(size_t i) const { return i < output_count() && node_.outputs()[i] != nullptr; }
  // An output that the node does not have is passed over.
  void set_type(DType dtype, Shape shape, size_t i = 0);
  void set_type(Type type, size_t i = 0);
  [[nodiscard]] const Type& output_type(size_t i = 0) const { return output_types_.at(i); }
  // For an operator whose first output follows from shapes alone.
  void set_sizes(Shape sizes) { output_sizes_ = std::move(sizes); }
  [[nodiscard]] const std::optional<Shape>& output_sizes() const { return output_sizes_; }

  // In arithmetic operations, of which a multiply-add is two.
  void set_cost(Dim operations) { cost_ = std::move(operations); }
  [[nodiscard]] const std::optional<Dim>& cost() const { return cost_; }

  // None while the node is computed: its results then bring their own types.
  [[nodiscard]] std::optional<GraphTypes> infer_graph(const Graph& graph, const std::vector<Type>& inputs) const;

 private:
  template <class T>
  T attribute(std::string_view name, std::optional<T> fallback, std::string_view kind);
  [[nodiscard]] const Type& tensor_type(size_t i) const;
  [[nodiscard]] const Tensor& single_element(size_t i) const;

  const Node& node_;
  int64_t opset_;
  std::vector<Known> inputs_;
  std::vector<Type> output_types_;
  std::optional<Shape> output_sizes_;
  std::optional<Dim> cost_;
  GraphInferrer inferrer_;
  std::vector<bool> attributes_read_;
};

// What an operator sees when it computes. Its shape rule has already run, on the same context.
class EvalContext : public ShapeContext {
 public:
  using GraphRunner = std::function<std::vector<Estimate>(const Graph&, std::vector<Estimate>)>;

  EvalContext(const Node& node, int64_t opset, std::vector<Estimate> inputs, const RoundingMode& rounding_mode,
              GraphRunner runner = {});

  [[nodiscard]] const RoundingMode& rounding_mode() const { return rounding_mode_; }

  // Makes input() reflect the engine's narrower storage type. elements() stays exact, for sizes and scales.
  void admit_inputs();

  // Runs a subgraph, which may read the values around the node.
  [[nodiscard]] std::vector<Estimate> run_graph(const Graph& graph, std::vector<Estimate> inputs) const;

  [[nodiscard]] const Estimate& input(size_t i) const;
  [[nodiscard]] const Dims& dims(size_t i) const { return input(i).dims(); }
  // The inputs that are not omitted.
  [[nodiscard]] std::vector<Estimate> inputs() const;

  [[nodiscard]] Dims output_dims(size_t i = 0) const;
  [[nodiscard]] DType output_dtype(size_t i = 0) const { return output_type(i).dtype; }

  // How an engine rounds results of the first output's type, or of another.
  [[nodiscard]] Rounding rounding() const { return rounding(output_dtype()); }
  [[nodiscard]] Rounding rounding(DType dtype) const { return rounding_mode_.rounding(dtype, node()); }

  // The result takes the type and shape that the shape rule gave, where it gave one.
  void set_output(Estimate result, size_t i = 0);
  void set_output(Tensor exact, size_t i = 0) { set_output(Estimate(std::move(exact)), i); }
  // For a result that is one of several right ones: see Estimate::objection.
  void set_open_output(Estimate result, std::function<std::string(const Tensor&)> objection, size_t i = 0);
  // For a case that ONNX leaves open, where the reference has a likely result. It goes on with that, but cannot judge.
  void leave_unjudged(const std::string& reason) const;

  // Whether some result has a variance or an objection. If none has, the operator has treated integer inputs that were
  // in doubt as exact.
  [[nodiscard]] bool has_output_variance() const { return has_output_variance_; }
  [[nodiscard]] std::vector<Estimate> take_outputs() { return std::move(outputs_); }

 private:
  std::vector<Estimate> inputs_;
  std::vector<Estimate> outputs_;
  RoundingMode rounding_mode_;
  GraphRunner runner_;
  bool has_output_variance_ = false;
};

}  // namespace assay::ops
