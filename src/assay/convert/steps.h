#pragma once

#include "assay/rewrite/patch.h"

// Writes a node of one opset in another.
namespace assay::conversion {

// A node that is yet to be written.
struct Step {
  std::string op_type;
  std::vector<Value*> inputs;
  std::vector<Attribute> attributes;
  size_t outputs = 1;

  [[nodiscard]] Value* input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  void set_input(size_t index, Value* value);
  [[nodiscard]] const Attribute* find(std::string_view name) const;
  void erase(std::string_view name);
  void set(Attribute attribute);

  template <class T>
  [[nodiscard]] T get(std::string_view name, const T& fallback) const {
    return attribute_or(attributes, name, fallback);
  }
};

using Values = std::vector<Value*>;

// Adds nodes to a patch, in its opset. What that cannot express is an Error.
class Writer {
 public:
  Writer(rewrite::Patch& target, const Node& root) : patch(target), root_(root) {}

  // Of a step as the opset `from` defines it.
  Values write(Step step, int64_t from);

  // The first output of a step of opset 13.
  Value* operator()(const std::string& op_type, Values inputs, std::vector<Attribute> attributes = {});

  // Of an input that must not depend on the model's.
  [[nodiscard]] Tensor constant(const Step& step, size_t input) const;
  [[nodiscard]] int64_t rank(const Value* value) const;
  Value* number(const Value* like, double value);
  Value* cast(Value* value, DType dtype);

  // The outputs of the nodes by which the opset `from` defines the step. `lack` says why it cannot stay one node.
  Values write_body(const Step& step, int64_t from, const std::string& lack);

  rewrite::Patch& patch;

 private:
  const Node& root_;
};

// What an operator's versions differ in. It changes the step, or gives the outputs of others in its place.
std::optional<Values> adapt(Writer& w, Step& step, int64_t from);

// For an operator or a type that the opset lacks: the steps that engines know as that operator, if there are any.
std::optional<Values> decompose(Writer& w, const Step& step);

}  // namespace assay::conversion
