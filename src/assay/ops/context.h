#pragma once

#include <optional>
#include <string>
#include <vector>

#include "assay/base/error.h"
#include "assay/ir/graph.h"
#include "assay/ops/estimate.h"
#include "assay/tensor/precision.h"

namespace assay::ops {

// What is known of a value: its type, and perhaps its elements.
struct Known {
  Type type;
  Tensor elements;
  bool is_left_out = false;
};

// Thrown by ShapeContext when a shape rule needs what is not known before the model runs.
struct NotKnown : std::exception {};

// What a shape rule sees of a node. Every accessor checks, and throws an Error that blames the model.
class ShapeContext {
 public:
  ShapeContext(const Node& node, int64_t opset, std::vector<Known> inputs);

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
  // One of `choices`, of which the first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // For an attribute that does not affect the result.
  void ignore(std::string_view name);
  // Throws if an attribute was neither read nor ignored: it may have changed the meaning.
  void require_attributes_read() const;

  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has_input(size_t i) const;
  [[nodiscard]] DType dtype(size_t i) const;
  [[nodiscard]] const Shape& shape(size_t i) const;
  [[nodiscard]] int64_t rank(size_t i) const { return std::ssize(shape(i)); }
  [[nodiscard]] const Tensor& elements(size_t i) const;
  [[nodiscard]] bool knows_elements(size_t i) const { return static_cast<bool>(known(i).elements); }

  // The elements of an integer input.
  [[nodiscard]] Dims input_integers(size_t i) const;
  // The same as sizes, some of which may be unknown.
  [[nodiscard]] Shape input_sizes(size_t i) const;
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
  [[nodiscard]] const Type& output_type(size_t i = 0) const { return output_types_.at(i); }
  // For an operator whose first output follows from shapes alone.
  void set_elements(Tensor elements) { output_elements_ = std::move(elements); }
  [[nodiscard]] const Tensor& output_elements() const { return output_elements_; }

 private:
  template <class T>
  T attribute(std::string_view name, std::optional<T> fallback, std::string_view kind);
  [[nodiscard]] const Known& known(size_t i) const;
  [[nodiscard]] const Tensor& single_element(size_t i) const;

  const Node& node_;
  int64_t opset_;
  std::vector<Known> inputs_;
  std::vector<Type> output_types_;
  Tensor output_elements_;
  std::vector<bool> attributes_read_;
};

// What an operator sees when it computes. Its shape rule has already run, on the same context.
class EvalContext : public ShapeContext {
 public:
  // Without a profile, no error bars are computed.
  EvalContext(const Node& node, int64_t opset, std::vector<Estimate> inputs, const Profile* profile);

  [[nodiscard]] const Estimate& input(size_t i) const;
  [[nodiscard]] const Dims& dims(size_t i) const { return input(i).dims(); }
  // Those that are given.
  [[nodiscard]] std::vector<Estimate> inputs() const;

  [[nodiscard]] Dims output_dims(size_t i = 0) const;
  [[nodiscard]] DType output_dtype(size_t i = 0) const { return output_type(i).dtype; }

  // How an engine rounds results of the first output's type, or of another.
  [[nodiscard]] Rounding rounding() const { return rounding(output_dtype()); }
  [[nodiscard]] Rounding rounding(DType dtype) const;

  // The result takes the type and shape that the shape rule gave, where it gave one.
  void set_output(Estimate result, size_t i = 0);
  void set_output(Tensor exact, size_t i = 0) { set_output(Estimate(std::move(exact)), i); }
  [[nodiscard]] std::vector<Estimate> take_outputs() { return std::move(outputs_); }

 private:
  std::vector<Estimate> inputs_;
  std::vector<Estimate> outputs_;
  const Profile* profile_;
};

}  // namespace assay::ops
